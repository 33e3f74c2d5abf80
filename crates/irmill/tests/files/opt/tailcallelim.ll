; RUN: irmill opt -passes=tailcallelim --verify-each %s | FileCheck %s
; CHECK-LABEL: @f(
; CHECK: phi i32
; CHECK-NOT: call
; CHECK-LABEL: @either_slot(
; CHECK-NOT: tail
; CHECK: ret void

declare void @fill(ptr captures(none))

define i32 @f(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %again
again:
  %less = sub i32 %n, 1
  %x = call i32 @f(i32 %less)
  ret i32 %x
end:
  ret i32 0
}

define void @either_slot(i1 %c) {
  %a = alloca i32
  %b = alloca i32
  %p = select i1 %c, ptr %a, ptr %b
  call void @fill(ptr %p)
  ret void
}
