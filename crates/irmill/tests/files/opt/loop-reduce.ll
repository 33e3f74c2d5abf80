; RUN: irmill opt -passes=loop-reduce,adce --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; REMARK: in @column, addresses reduced to 1 running pointer
; CHECK-LABEL: @column
; CHECK: loop:
; CHECK-NOT: mul
; CHECK: ret double
define double @column(ptr %m, i64 %n, i64 %j) {
entry:
  br label %loop
loop:
  %k = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi double [ 0.0, %entry ], [ %new, %loop ]
  %row = mul nsw i64 %k, 100
  %index = add nsw i64 %row, %j
  %place = getelementptr inbounds double, ptr %m, i64 %index
  %x = load double, ptr %place
  %new = fadd double %sum, %x
  %next = add nuw nsw i64 %k, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret double %new
}
