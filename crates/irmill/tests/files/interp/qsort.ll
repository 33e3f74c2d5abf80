; RUN: exits 0 irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: aeilmrs

@word = global [8 x i8] c"realism\00"
declare i32 @puts(ptr)
declare void @qsort(ptr, i64, i64, ptr)

define i32 @order(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  %b = load i8, ptr %q
  %order = call i32 @llvm.ucmp.i32.i8(i8 %a, i8 %b)
  ret i32 %order
}

define i32 @main() {
  call void @qsort(ptr @word, i64 7, i64 1, ptr @order)
  call i32 @puts(ptr @word)
  ret i32 0
}
