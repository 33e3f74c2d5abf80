; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: {{.*}} is uninitialized
; CHECK: note: the uninitialized data came from here

define i32 @main() {
  %slot = alloca i32
  %x = load i32, ptr %slot
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %end, label %end
end:
  ret i32 0
}
