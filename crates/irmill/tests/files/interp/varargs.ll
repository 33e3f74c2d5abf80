; RUN: exits 42 irmill run --interpret %s

define i32 @difference(i32 %unused, ...) {
  %list = alloca [24 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  %a = va_arg ptr %list, i32
  %b = va_arg ptr %list, double
  call void @llvm.va_end.p0(ptr %list)
  %whole = fptosi double %b to i32
  %x = sub i32 %a, %whole
  ret i32 %x
}

define i32 @main() {
  %x = call i32 (i32, ...) @difference(i32 0, i32 50, double 8.0)
  ret i32 %x
}
