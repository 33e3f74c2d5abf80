; A front end reads the fields of AArch64's `va_list` itself, and finds every argument on the stack.
; RUN: exits 42 irmill run --interpret %s

target triple = "aarch64-unknown-linux-gnu"

define i32 @second(i32 %count, ...) {
  %list = alloca [4 x ptr]
  %copy = alloca [4 x ptr]
  call void @llvm.va_start(ptr %list)
  %first = va_arg ptr %list, i32
  call void @llvm.va_copy(ptr %copy, ptr %list)
  %field = getelementptr i8, ptr %copy, i64 24
  %general_offset = load i32, ptr %field
  %stack = load ptr, ptr %copy
  %value = load i32, ptr %stack
  %sum = add i32 %value, %general_offset
  ret i32 %sum
}

define i32 @main() {
  %result = call i32 (i32, ...) @second(i32 2, i32 1, i32 42)
  ret i32 %result
}
