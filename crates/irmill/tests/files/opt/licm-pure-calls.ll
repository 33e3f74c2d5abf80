; RUN: irmill opt -passes=licm --verify-each %s | FileCheck %s

; It may not return, as far as is known of a recursive function.
declare i32 @pure(i32) nounwind memory(none)

; CHECK-LABEL: @first_in_loop
; CHECK: call i32 @pure
; CHECK: loop:
define void @first_in_loop(ptr %a, i64 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x = call i32 @pure(i32 %k)
  %place = getelementptr i32, ptr %a, i64 %i
  store i32 %x, ptr %place
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @after_an_effect
; CHECK: store volatile
; CHECK: call i32 @pure
define void @after_an_effect(ptr %a, i64 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 1, ptr %a
  %x = call i32 @pure(i32 %k)
  %place = getelementptr i32, ptr %a, i64 %i
  store i32 %x, ptr %place
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
