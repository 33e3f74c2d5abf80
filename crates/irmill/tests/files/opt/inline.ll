; RUN: irmill opt -passes=inline --verify-each %s | FileCheck %s
; CHECK-LABEL: @f(
; CHECK-NOT: call
; CHECK: ret i32

define i32 @twice(i32 %x) {
  %y = add i32 %x, %x
  ret i32 %y
}

define i32 @f() {
  %y = call i32 @twice(i32 21)
  ret i32 %y
}
