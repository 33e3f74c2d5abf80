; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: the interpreter does not support {{.*}}frobnicate

declare i32 @frobnicate()

define i32 @main() {
  %x = call i32 @frobnicate()
  ret i32 %x
}
