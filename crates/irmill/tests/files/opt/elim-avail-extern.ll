; RUN: irmill opt -passes=elim-avail-extern --verify-each %s | FileCheck %s
; CHECK: declare i32 @f()

define available_externally i32 @f() {
  ret i32 1
}
