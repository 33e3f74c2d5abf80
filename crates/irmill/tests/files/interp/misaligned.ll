; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this writes 4 bytes at an address that is not aligned to 4

define i32 @main() {
  %slot = alloca i64, align 8
  %p = getelementptr i8, ptr %slot, i64 1
  store i32 1, ptr %p, align 4
  ret i32 0
}
