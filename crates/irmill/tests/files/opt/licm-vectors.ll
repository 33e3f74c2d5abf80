; A vector at a fixed address stays in a value while the loop runs.
; RUN: irmill opt -passes=licm --verify-each %s | FileCheck %s

; CHECK-LABEL: @accumulate(
; CHECK: phi <4 x i32>
; CHECK-NOT: store
; CHECK: exit:
; CHECK: store <4 x i32>
define void @accumulate(ptr %sum, <4 x i32> %step, i64 %count) {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %old = load <4 x i32>, ptr %sum
  %new = add <4 x i32> %old, %step
  store <4 x i32> %new, ptr %sum
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
