; RUN: irmill opt -passes=deadargelim %s | FileCheck %s
@table = global ptr @listed

; CHECK: define internal i32 @second(i32 noundef %b)
define internal i32 @second(ptr nonnull %a, i32 noundef %b) {
  ret i32 %b
}

; CHECK: define internal void @listed(i32 %a)
define internal void @listed(i32 %a) {
  ret void
}

; CHECK: call i32 @second(i32 noundef 7)
define i32 @f(ptr %p) {
  call void @listed(i32 1)
  %r = call i32 @second(ptr nonnull %p, i32 noundef 7)
  ret i32 %r
}
