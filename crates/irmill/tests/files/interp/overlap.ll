; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: the source and the destination of `memcpy` overlap

define i32 @main() {
  %a = alloca i64
  %b = getelementptr i8, ptr %a, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %b, i64 4, i1 false)
  ret i32 0
}
