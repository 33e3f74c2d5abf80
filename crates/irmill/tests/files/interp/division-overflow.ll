; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: the least integer is divided by -1

define i32 @main() {
  %x = srem i32 -2147483648, -1
  ret i32 %x
}
