; RUN: irmill opt -passes=switch-to-lookup --verify-each %s | FileCheck %s
; CHECK: [i32 7, i32 100, i32 3]
; CHECK-LABEL: @f(
; CHECK: load i32

define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 0, label %a i32 1, label %b i32 2, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %y = phi i32 [ 0, %entry ], [ 7, %a ], [ 100, %b ], [ 3, %c ]
  ret i32 %y
}
