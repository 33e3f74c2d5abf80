; @generic cannot take in @wide, but @f can, once @generic is in it.
; RUN: irmill opt -passes=inline %s | FileCheck %s
; CHECK: define i32 @f
; CHECK-NOT: call
define internal i32 @wide(i32 %x) "target-features"="+avx" {
  %y = add i32 %x, 1
  ret i32 %y
}

define internal i32 @generic(i32 %x) {
  %y = call i32 @wide(i32 %x)
  ret i32 %y
}

define i32 @f(i32 %x) "target-features"="+avx,+avx2" {
  %y = call i32 @generic(i32 %x)
  ret i32 %y
}
