; RUN: irmill opt -passes=loop-unswitch --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; The loop may leave before it branches on a poison flag, so the flag is frozen.
; REMARK: in @fill, loop unswitched
; CHECK-LABEL: @fill
; CHECK: [[FROZEN:%.*]] = freeze i1 %flag
; CHECK: br i1 [[FROZEN]]
; CHECK-DAG: br i1 true
; CHECK-DAG: br i1 false
define void @fill(ptr %a, i64 %n, i1 %flag) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %done = icmp eq i64 %i, %n
  br i1 %done, label %exit, label %body
body:
  %place = getelementptr i64, ptr %a, i64 %i
  br i1 %flag, label %count, label %clear
count:
  store i64 %i, ptr %place
  br label %latch
clear:
  store i32 0, ptr %place
  br label %latch
latch:
  %next = add i64 %i, 1
  br label %loop
exit:
  ret void
}

declare void @barrier() noduplicate

; REMARK-NOT: @single
define void @single(ptr %a, i64 %n, i1 %flag) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  br i1 %flag, label %count, label %latch
count:
  store i64 %i, ptr %a
  br label %latch
latch:
  call void @barrier()
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
