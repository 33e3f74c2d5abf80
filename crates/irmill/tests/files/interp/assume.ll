; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: the assumption is false

define i32 @main() {
  call void @llvm.assume(i1 false)
  ret i32 0
}
