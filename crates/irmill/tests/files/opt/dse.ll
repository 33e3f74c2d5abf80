; RUN: irmill opt -passes=dse --verify-each %s | FileCheck %s
; CHECK-NOT: store i32 1
; CHECK: store i32 2
; CHECK: load
; CHECK: store i32 3

define i32 @f(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  %x = load i32, ptr %q
  store i32 3, ptr %p
  ret i32 %x
}
