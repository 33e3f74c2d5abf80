; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: `unreachable` was reached

define i32 @main() {
  unreachable
}
