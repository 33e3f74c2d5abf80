; RUN: irmill opt -passes=gvn --verify-each %s | FileCheck %s
; CHECK-LABEL: @distinct(
; CHECK: ret i32 1
; CHECK-LABEL: @aliased(
; CHECK: ret i32 %x

define i32 @distinct(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %x = load i32, ptr %p
  ret i32 %x
}

define i32 @aliased(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %x = load i32, ptr %p
  ret i32 %x
}
