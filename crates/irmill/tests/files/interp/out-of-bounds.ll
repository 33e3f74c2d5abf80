; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this writes 4 bytes at offset 6 of an object of 8 bytes
; CHECK: store i32 1
; CHECK: note: the object was allocated here
; CHECK: %slot = alloca

define i32 @main() {
  %slot = alloca [8 x i8]
  %p = getelementptr i8, ptr %slot, i64 6
  store i32 1, ptr %p, align 1
  ret i32 0
}
