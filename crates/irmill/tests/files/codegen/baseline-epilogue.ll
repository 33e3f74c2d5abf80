; The baseline back end uses `leave` only where the stack pointer may have moved.
; RUN: irmill llc -O0 %s -o - | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)
declare tailcc void @pops()

; CHECK-LABEL: fixed:
; CHECK: sub{{q?}} [[SIZE:\$[0-9a-fx]+]],{{ ?}}%rsp
; CHECK: add{{q?}} [[SIZE]],{{ ?}}%rsp
; CHECK-NEXT: pop{{q?}} %rbp
define void @fixed() "frame-pointer"="all" {
  %buffer = alloca [40 x i8]
  call void @use(ptr %buffer)
  ret void
}

; CHECK-LABEL: dynamic:
; CHECK: leave
define void @dynamic(i64 %size) {
  %buffer = alloca i8, i64 %size
  call void @use(ptr %buffer)
  ret void
}

; CHECK-LABEL: realigned:
; CHECK: leave
define void @realigned() "stackrealign" {
  call void @use(ptr null)
  ret void
}

; CHECK-LABEL: after_popping:
; CHECK: leave
define void @after_popping() {
  call tailcc void @pops()
  ret void
}
