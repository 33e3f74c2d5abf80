; An early return comes before the prologue.
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; RUN: irmill run -O2 %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK-LABEL: fibonacci:
; CHECK-NOT: push
; CHECK: cmp
; CHECK: push
; CHECK: call
define i64 @fibonacci(i64 %n) noinline {
entry:
  %small = icmp ult i64 %n, 2
  br i1 %small, label %exit, label %rest
rest:
  %one = sub i64 %n, 1
  %two = sub i64 %n, 2
  %a = call i64 @fibonacci(i64 %one)
  %b = call i64 @fibonacci(i64 %two)
  %twice = shl i64 %b, 1
  %sum = sub i64 %twice, %a
  br label %exit
exit:
  %result = phi i64 [ %n, %entry ], [ %sum, %rest ]
  ret i64 %result
}

define i32 @main() {
  %x = call i64 @fibonacci(i64 9)
  %wrong = icmp ne i64 %x, 171
  %status = zext i1 %wrong to i32
  ret i32 %status
}
