; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this accesses memory through a null pointer

define i32 @main() {
  %x = load i32, ptr null
  ret i32 %x
}
