; RUN: irmill opt -passes=lower-expect --verify-each %s | FileCheck %s
; CHECK: br i1 %c, label %yes, label %no, !prof
; CHECK: !"branch_weights", i32 1, i32 2000

define i32 @f(i1 %c) {
  %rare = call i1 @llvm.expect.i1(i1 %c, i1 false)
  br i1 %rare, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
}
