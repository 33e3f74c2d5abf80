; RUN: irmill opt -passes=mem2reg --verify-each %s | FileCheck %s
; CHECK-NOT: alloca
; CHECK: phi i32

define i32 @f(i1 %c) {
  %slot = alloca i32
  store i32 1, ptr %slot
  br i1 %c, label %set, label %join
set:
  store i32 2, ptr %slot
  br label %join
join:
  %x = load i32, ptr %slot
  ret i32 %x
}
