; RUN: irmill opt -passes=memcpyopt --verify-each %s | FileCheck %s
; CHECK-NOT: alloca
; CHECK: @llvm.memcpy{{.*}}%to, {{.*}}%from,

define void @f(ptr noalias %to, ptr %from) {
  %slot = alloca [64 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %from, i64 64, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot, i64 64, i1 false)
  ret void
}
