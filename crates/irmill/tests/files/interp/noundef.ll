; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: {{.*}}`noundef`, is poison

define void @take(i32 noundef %x) {
  ret void
}

define i32 @main() {
  call void @take(i32 poison)
  ret i32 0
}
