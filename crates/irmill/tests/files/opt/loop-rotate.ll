; RUN: irmill opt -passes=loop-rotate --verify-each %s | FileCheck %s
; CHECK: br i1 %more, label %body, label %exit
; CHECK: icmp ult i64 {{.*}}, %n
; CHECK-NEXT: br i1 {{.*}}, label %body, label %exit

declare void @use(i64)

define void @f(i64 %n) {
entry:
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %n
  br i1 %more, label %body, label %exit
body:
  call void @use(i64 %i)
  %next = add i64 %i, 1
  br label %test
exit:
  ret void
}
