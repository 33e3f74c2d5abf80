; A store that is still to be visited names a counter that has been merged with its twin.
; RUN: irmill opt -passes=gvn --verify-each %s | FileCheck %s
; CHECK: phi i64
; CHECK-NOT: phi i64

define i32 @f(ptr %p) {
entry:
  %field = getelementptr i8, ptr %p, i64 32
  store i32 1, ptr %field
  br label %loop
loop:
  %j = phi i64 [ 0, %entry ], [ %next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %v = load i32, ptr %field
  %at = getelementptr i32, ptr %p, i64 %i
  store i32 %v, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 8
  br i1 %more, label %loop, label %exit
exit:
  %t = trunc i64 %j to i32
  ret i32 %t
}
