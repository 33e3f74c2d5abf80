; A phi that only hands a value on does not keep an empty loop alive.
; RUN: irmill opt -O2 %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK: @llvm.memset
; CHECK-NOT: phi
define i32 @clear(ptr %a, i64 %n, i32 %kept) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %same = phi i32 [ %kept, %entry ], [ %other, %loop ]
  %other = phi i32 [ %kept, %entry ], [ %same, %loop ]
  %place = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 0, ptr %place
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %same
}
