; RUN: irmill opt -passes='print<scalar-evolution>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Classifying expressions for: @guarded
; CHECK:      %i = phi
; CHECK-NEXT: -->  {2,+,3}<nuw><nsw><%loop> U: [2,39) S: [2,39){{.*}}Exits: 38
; CHECK:      %wide = sext
; CHECK-NEXT: -->  {2,+,3}<nuw><nsw><%loop>
; CHECK:      Loop %loop: <multiple exits> backedge-taken count is i8 12
; CHECK-NEXT:   exit count for loop: i8 41
; CHECK-NEXT:   exit count for latch: i8 12
; CHECK:      Loop %loop: Trip multiple is 13
define void @guarded() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 2, %entry ], [ %next, %latch ]
  %wide = sext i8 %i to i64
  %pair = call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 %i, i8 3)
  %next = extractvalue { i8, i1 } %pair, 0
  %wraps = extractvalue { i8, i1 } %pair, 1
  br i1 %wraps, label %exit, label %latch
latch:
  %more = icmp slt i8 %next, 40
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; The overflow bit guards nothing, and the count is not known.
; CHECK-LABEL: Classifying expressions for: @unguarded
; CHECK: -->  {0,+,1}<%loop> U: full-set S: full-set
; CHECK: Loop %loop: Unpredictable backedge-taken count.
define void @unguarded(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %pair = call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 %i, i8 1)
  %next = extractvalue { i8, i1 } %pair, 0
  %more = load volatile i1, ptr %p
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: Determining loop execution counts for: @symbolic
; CHECK-DAG: Loop %up: backedge-taken count is (-1 + %n)
; CHECK-DAG: Loop %up: constant max backedge-taken count is i32 2147483646
; CHECK-DAG: Loop %wrapping: backedge-taken count is i8 -86
; CHECK-DAG: Loop %doubling: backedge-taken count is i32 9
define void @symbolic(i32 %n) {
entry:
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %up, label %wrapping
up:
  %i = phi i32 [ 0, %entry ], [ %next, %up ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %up, label %wrapping
wrapping:
  %j = phi i8 [ 0, %entry ], [ 0, %up ], [ %j.next, %wrapping ]
  %j.next = add i8 %j, 3
  %hit = icmp eq i8 %j.next, 1
  br i1 %hit, label %doubling, label %wrapping
doubling:
  %k = phi i32 [ 1, %wrapping ], [ %k.next, %doubling ]
  %k.next = shl i32 %k, 1
  %small = icmp ult i32 %k.next, 1000
  br i1 %small, label %doubling, label %exit
exit:
  ret void
}
