; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: {{.*}} breaks its `nonnull`

define void @take(ptr noundef nonnull %x) {
  ret void
}

define i32 @main() {
  call void @take(ptr null)
  ret i32 0
}
