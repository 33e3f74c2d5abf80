; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this writes 4 bytes of a constant

@one = constant i32 1

define i32 @main() {
  store i32 2, ptr @one
  ret i32 0
}
