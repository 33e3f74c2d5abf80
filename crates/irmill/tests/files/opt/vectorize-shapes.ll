; Loops beyond elements that lie side by side. The random loops test what they compute.
; RUN: irmill opt -passes=loop-vectorize -mcpu=x86-64-v3 --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; REMARK: in @pairs, loop vectorized
; CHECK-LABEL: @pairs
; CHECK: shufflevector
define void @pairs(ptr noalias %to, ptr noalias %from, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %left.place = getelementptr inbounds [2 x float], ptr %from, i64 %i
  %right.place = getelementptr inbounds float, ptr %left.place, i64 1
  %left = load float, ptr %left.place
  %right = load float, ptr %right.place
  %sum = fadd float %left, %right
  %place = getelementptr inbounds float, ptr %to, i64 %i
  store float %sum, ptr %place
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; REMARK: in @conditional, loop vectorized
; CHECK-LABEL: @conditional
; CHECK: @llvm.masked.store.v8i32
define void @conditional(ptr noalias %to, ptr noalias %from, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %from.place = getelementptr inbounds i32, ptr %from, i64 %i
  %x = load i32, ptr %from.place
  %positive = icmp sgt i32 %x, 0
  br i1 %positive, label %keep, label %latch
keep:
  %place = getelementptr inbounds i32, ptr %to, i64 %i
  store i32 %x, ptr %place
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Two phis take the same value from the iteration before, and start differently.
; REMARK: in @differences, loop vectorized
define i32 @differences(ptr noalias %to, ptr noalias %from, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %before = phi i32 [ 0, %entry ], [ %x, %loop ]
  %also = phi i32 [ 7, %entry ], [ %x, %loop ]
  %from.place = getelementptr inbounds i32, ptr %from, i64 %i
  %x = load i32, ptr %from.place
  %step = sub i32 %x, %before
  %mixed = xor i32 %step, %also
  %place = getelementptr inbounds i32, ptr %to, i64 %i
  store i32 %mixed, ptr %place
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %x
}

; REMARK: in @last_negative, loop vectorized
define i32 @last_negative(ptr %from, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %last = phi i32 [ -1, %entry ], [ %new, %loop ]
  %index = zext nneg i32 %i to i64
  %place = getelementptr inbounds i32, ptr %from, i64 %index
  %x = load i32, ptr %place
  %negative = icmp slt i32 %x, 0
  %new = select i1 %negative, i32 %i, i32 %last
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %new
}

@line = global [256 x i8] zeroinitializer

; REMARK: in @search, loop vectorized
define i64 @search(i8 %wanted) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i8, ptr @line, i64 %i
  %x = load i8, ptr %place
  %found = icmp eq i8 %x, %wanted
  br i1 %found, label %exit, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, 256
  br i1 %more, label %loop, label %exit
exit:
  %result = phi i64 [ %i, %loop ], [ -1, %latch ]
  ret i64 %result
}

; Loads ahead of an exit could leave an array of unknown size.
; REMARK: in @unbounded_search, loop not vectorized
define i64 @unbounded_search(ptr %text, i8 %wanted, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %place = getelementptr inbounds i8, ptr %text, i64 %i
  %x = load i8, ptr %place
  %found = icmp eq i8 %x, %wanted
  br i1 %found, label %exit, label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %result = phi i64 [ %i, %loop ], [ -1, %latch ]
  ret i64 %result
}
