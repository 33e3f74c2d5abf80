; The baseline back end does without a frame pointer where it may and can.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O0 -frame-pointer=all %s -o - | FileCheck %s --check-prefix=ALL
; ALL-LABEL: empty:
; ALL: push{{q?}} %rbp

target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)
declare void @copied(ptr byval([24 x i8]))

; CHECK-LABEL: empty:
; CHECK-NOT: %r{{[bs]}}p
; CHECK: ret
define i64 @empty(i64 %x) {
  ret i64 %x
}

; CHECK-LABEL: plain:
; CHECK-NOT: %rbp
; CHECK: sub{{q?}} [[SIZE:\$40]],{{ ?}}%rsp
; CHECK: .cfi_def_cfa_offset 48
; CHECK-NOT: %rbp
; CHECK: add{{q?}} [[SIZE]],{{ ?}}%rsp
define void @plain() {
  %buffer = alloca [40 x i8]
  call void @use(ptr %buffer)
  ret void
}

; CHECK-LABEL: leaf:
; CHECK-NOT: %rbp
; CHECK: ret
define void @leaf(ptr %p) "frame-pointer"="non-leaf" {
  store i8 0, ptr %p
  ret void
}

; The call is only known once the copy has been emitted.
; CHECK-LABEL: late_caller:
; CHECK: push{{q?}} %rbp
define void @late_caller(ptr %p, ptr %q, i64 %size) "frame-pointer"="non-leaf" {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 %size, i1 false)
  ret void
}

; CHECK-LABEL: outgoing:
; CHECK: push{{q?}} %rbp
define void @outgoing(ptr %p) {
  call void @copied(ptr byval([24 x i8]) %p)
  ret void
}

; CHECK-LABEL: incoming:
; CHECK: push{{q?}} %rbp
define i64 @incoming(i64, i64, i64, i64, i64, i64, i64 %seventh) {
  ret i64 %seventh
}

; CHECK-LABEL: return_address:
; CHECK: push{{q?}} %rbp
define ptr @return_address() {
  %address = call ptr @llvm.returnaddress(i32 0)
  ret ptr %address
}

; The text counts on a displacement in its operand.
; CHECK-LABEL: assembly:
; CHECK: movl -4(%rbp), %eax
define i32 @assembly(i64 %x) {
  %variable = alloca i64
  store i64 %x, ptr %variable
  %high = call i32 asm "movl 4+$1, $0", "=r,*m"(ptr elementtype(i64) %variable)
  ret i32 %high
}
