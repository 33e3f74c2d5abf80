; RUN: irmill opt -passes=indvars --verify-each %s | FileCheck %s
target datalayout = "e-i64:64-n8:16:32:64"

; CHECK-LABEL: @widens
; CHECK:      [[N:%.*]] = sext i32 %n to i64
; CHECK:      [[I:%.*]] = phi i64 [ 0, %entry ], [ [[NEXT:%.*]], %loop ]
; CHECK-NOT:  sext
; CHECK:      [[ODD:%.*]] = add nsw i64 [[I]], 7
; CHECK-NEXT: getelementptr i8, ptr %p, i64 [[ODD]]
; CHECK:      icmp slt i64 [[NEXT]], [[N]]
define void @widens(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %odd = add nsw i32 %i, 7
  %wide = sext i32 %odd to i64
  %at = getelementptr i8, ptr %p, i64 %wide
  store i8 0, ptr %at
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @may_wrap
; CHECK: phi i32
; CHECK: sext i32 %i to i64
define void @may_wrap(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %wide = sext i32 %i to i64
  store volatile i64 %wide, ptr %p
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @unchecks
; CHECK:     mul nuw i8 %i, 12
; CHECK-NOT: with.overflow
; CHECK:     store volatile i1 false
; CHECK:     store volatile i1 true
; CHECK:     ret i8 10
define i8 @unchecks(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %pair = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 %i, i8 12)
  %wraps = extractvalue { i8, i1 } %pair, 1
  store volatile i1 %wraps, ptr %p
  %small = icmp ult i8 %i, 10
  store volatile i1 %small, ptr %p
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, 10
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %next
}

; CHECK-LABEL: @exit_value
; CHECK: [[LAST:%.*]] = mul i64 %n, 5
; CHECK: ret i64 [[LAST]]
define i64 @exit_value(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %added, %loop ]
  %added = add i64 %sum, 5
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %added
}

; Rust's iterators test each element's address for null.
; CHECK-LABEL: @never_null
; CHECK: br i1 false, label %exit, label %latch
define void @never_null(ptr nonnull %first, ptr %end) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %first, %entry ], [ %next, %latch ]
  %is_none = icmp eq ptr %p, null
  br i1 %is_none, label %exit, label %latch
latch:
  store i8 0, ptr %p
  %next = getelementptr inbounds nuw i8, ptr %p, i64 4
  %more = icmp ne ptr %next, %end
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
