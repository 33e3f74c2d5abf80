; RUN: irmill opt -passes=lower-constant-intrinsics --verify-each %s | FileCheck %s
; CHECK: ret i64 6

define i64 @f() {
  %slot = alloca [10 x i8]
  %p = getelementptr i8, ptr %slot, i64 4
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  ret i64 %size
}
