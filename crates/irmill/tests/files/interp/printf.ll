; RUN: exits 0 irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: [-7|00042|7  |0xff|18446744073709551615|te|A|2.50|1.000000e+03|0.5|  9|%]

@format = constant [50 x i8] c"[%d|%05d|%-3d|%#x|%lu|%.2s|%c|%.2f|%e|%g|%*d|%%]\0A\00"
@text = constant [5 x i8] c"text\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
  call i32 (ptr, ...) @printf(ptr @format, i32 -7, i32 42, i32 7, i32 255, i64 -1, ptr @text, i32 65, double 2.5, double 1000.0, double 0.5, i32 3, i32 9)
  ret i32 0
}
