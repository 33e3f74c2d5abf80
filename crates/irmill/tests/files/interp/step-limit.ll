; RUN: not irmill run --interpret --step-limit 100 %s 2>&1 | FileCheck %s
; CHECK: the program did not end within the step limit

define i32 @main() {
  br label %again
again:
  br label %again
}
