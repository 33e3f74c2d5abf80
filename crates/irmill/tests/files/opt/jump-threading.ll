; RUN: irmill opt -passes=jump-threading --verify-each %s | FileCheck %s
; CHECK: br i1 %c
; CHECK-NOT: br i1

declare void @use(i64)

define i32 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @use(i64 1)
  br label %join
b:
  call void @use(i64 2)
  br label %join
join:
  %known = phi i1 [ true, %a ], [ false, %b ]
  br i1 %known, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
}
