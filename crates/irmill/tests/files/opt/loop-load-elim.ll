; RUN: irmill opt -passes=loop-load-elim --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; REMARK: in @decay, load removed: the iteration before has stored its value
; CHECK-LABEL: @decay
; CHECK: load double
; CHECK: loop:
; CHECK: phi double
; CHECK-NOT: load
; CHECK: ret void
define void @decay(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %from = getelementptr inbounds double, ptr %a, i64 %i
  %to = getelementptr inbounds double, ptr %a, i64 %next
  %x = load double, ptr %from
  %y = fmul double %x, 0.5
  store double %y, ptr %to
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; REMARK-NOT: @overwritten
define void @overwritten(ptr %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %from = getelementptr inbounds double, ptr %a, i64 %i
  %to = getelementptr inbounds double, ptr %a, i64 %next
  %x = load double, ptr %from
  %y = fmul double %x, 0.5
  store double %y, ptr %to
  store double 1.0, ptr %b
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
