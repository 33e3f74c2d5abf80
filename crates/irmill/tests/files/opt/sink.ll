; RUN: irmill opt -passes=drop-hints,sink %s | FileCheck %s
; The load may not pass the store.
; CHECK: define i32 @f
; CHECK-NEXT: %old = load
; CHECK-NEXT: store
; CHECK-NEXT: br i1 %c
; CHECK: rare:
; CHECK-NEXT: %product = mul
define i32 @f(i1 %c, i32 %x, ptr %p) {
  %positive = icmp sgt i32 %x, 0
  call void @llvm.assume(i1 %positive)
  %old = load i32, ptr %p
  %product = mul i32 %x, %old
  store i32 0, ptr %p
  br i1 %c, label %rare, label %usual
rare:
  ret i32 %product
usual:
  ret i32 0
}
