; RUN: irmill opt -passes=licm --verify-each %s | FileCheck %s
; CHECK: mul i64 %x, %x
; CHECK: loop:
; CHECK: udiv

declare void @use(i64)

define void @f(i64 %x, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %square = mul i64 %x, %x
  call void @use(i64 %square)
  %may.trap = udiv i64 1, %x
  call void @use(i64 %may.trap)
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
