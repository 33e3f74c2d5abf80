; RUN: irmill opt -passes=loop-deletion --verify-each %s | FileCheck %s
; CHECK-NOT: phi
; CHECK: ret void

define void @f(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
