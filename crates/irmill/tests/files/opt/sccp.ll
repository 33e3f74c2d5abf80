; RUN: irmill opt -passes=sccp --verify-each %s | FileCheck %s
; CHECK: ret i64 1

define i64 @f(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %one = phi i64 [ 1, %entry ], [ %square, %loop ]
  %square = mul i64 %one, %one
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %square
}
