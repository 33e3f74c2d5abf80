; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this {{.*}} a stack slot that no longer exists

define ptr @leak() {
  %slot = alloca i32
  ret ptr %slot
}

define i32 @main() {
  %p = call ptr @leak()
  store i32 1, ptr %p
  ret i32 0
}
