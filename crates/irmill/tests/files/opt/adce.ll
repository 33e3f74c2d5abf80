; RUN: irmill opt -passes=adce --verify-each %s | FileCheck %s
; CHECK-NOT: mul
; CHECK: load volatile

define void @f(i32 %x, ptr %p) {
  %dead = mul i32 %x, %x
  %kept = load volatile i32, ptr %p
  ret void
}
