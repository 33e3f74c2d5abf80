; RUN: irmill opt -passes=select-to-branch --verify-each --remarks -disable-output %s 2>&1 | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK: in @descend, select turned into a branch
define i64 @descend(ptr %heap, i64 %n) {
entry:
  br label %loop
loop:
  %left = phi i64 [ 2, %entry ], [ %below, %loop ]
  %right = add i64 %left, 1
  %left.place = getelementptr i64, ptr %heap, i64 %left
  %right.place = getelementptr i64, ptr %heap, i64 %right
  %x = load i64, ptr %left.place
  %y = load i64, ptr %right.place
  %less = icmp ult i64 %x, %y
  %child = select i1 %less, i64 %left, i64 %right
  %below = shl i64 %child, 1
  %more = icmp ult i64 %below, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %child
}

; CHECK-NOT: @unpredictable
define i64 @unpredictable(ptr %heap, i64 %n) {
entry:
  br label %loop
loop:
  %left = phi i64 [ 2, %entry ], [ %below, %loop ]
  %right = add i64 %left, 1
  %left.place = getelementptr i64, ptr %heap, i64 %left
  %right.place = getelementptr i64, ptr %heap, i64 %right
  %x = load i64, ptr %left.place
  %y = load i64, ptr %right.place
  %less = icmp ult i64 %x, %y
  %child = select i1 %less, i64 %left, i64 %right, !unpredictable !{}
  %below = shl i64 %child, 1
  %more = icmp ult i64 %below, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %child
}
