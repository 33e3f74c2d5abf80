; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: {{.*}} is poison
; CHECK: br i1 %negative
; CHECK: note: the poison came from here
; CHECK: %sum = add nsw

define i32 @main() {
  %sum = add nsw i32 2147483647, 1
  %negative = icmp slt i32 %sum, 0
  br i1 %negative, label %end, label %end
end:
  ret i32 0
}
