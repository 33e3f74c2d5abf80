; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: division-by-zero.ll:9:{{[0-9]+}}: error: undefined behaviour: division by zero
; CHECK: call stack:
; CHECK: @divide at {{.*}}.ll:9:
; CHECK: @main at {{.*}}.ll:14:


define i32 @divide(i32 %by) {
  %x = udiv i32 1, %by
  ret i32 %x
}

define i32 @main() {
  %x = call i32 @divide(i32 0)
  ret i32 %x
}
