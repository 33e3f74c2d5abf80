; RUN: irmill opt -passes=memcpyopt %s | FileCheck %s
declare void @fill(ptr captures(none))
declare void @keep(ptr)

; CHECK-LABEL: @moved
; CHECK-NOT: memcpy
; CHECK: ret void
define void @moved(i1 %c) {
  %from = alloca [64 x i8]
  %to = alloca [64 x i8]
  br i1 %c, label %built, label %join
built:
  call void @fill(ptr %from)
  br label %join
join:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 64, i1 false)
  call void @keep(ptr %to)
  ret void
}

; CHECK-LABEL: @still_needed
; CHECK: memcpy
define void @still_needed() {
  %from = alloca [64 x i8]
  %to = alloca [64 x i8]
  call void @fill(ptr %from)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 64, i1 false)
  call void @keep(ptr %to)
  call void @fill(ptr %from)
  ret void
}
