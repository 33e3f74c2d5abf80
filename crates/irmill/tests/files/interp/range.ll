; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: {{.*}} breaks its `range`

define void @take(i32 noundef range(i32 0, 4) %x) {
  ret void
}

define i32 @main() {
  call void @take(i32 4)
  ret i32 0
}
