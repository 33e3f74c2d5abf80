; RUN: irmill opt -passes=loop-unroll,instcombine,simplifycfg --verify-each %s | FileCheck %s
; CHECK: @use(i64 0)
; CHECK-NEXT: @use(i64 1)
; CHECK-NEXT: @use(i64 2)
; CHECK-NEXT: ret void

declare void @use(i64)

define void @f() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @use(i64 %i)
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
