; RUN: irmill opt -passes=always-inline --verify-each %s | FileCheck %s
; CHECK-LABEL: @f(
; CHECK-NOT: @forced
; CHECK: call i32 @plain

define i32 @forced() alwaysinline {
  ret i32 1
}

define i32 @plain(i32 %x) {
  ret i32 %x
}

define i32 @f() {
  %a = call i32 @forced()
  %b = call i32 @plain(i32 %a)
  ret i32 %b
}
