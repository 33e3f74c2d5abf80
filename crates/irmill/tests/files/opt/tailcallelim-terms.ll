; A recursion whose result is only added to, or multiplied, becomes a loop.
; RUN: irmill opt -passes=tailcallelim --verify-each %s -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: exits 175 irmill run --interpret %t.ll

; CHECK-LABEL: @factorial(
; CHECK-NOT: call
define i32 @factorial(i32 %n) {
entry:
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %less)
  %product = mul nsw i32 %n, %rest
  br label %exit
exit:
  %result = phi i32 [ 1, %entry ], [ %product, %more ]
  ret i32 %result
}

; CHECK-LABEL: @fibonacci(
; CHECK: call i32 @fibonacci
; CHECK-NOT: call
define i32 @fibonacci(i32 %n) {
  %done = icmp ult i32 %n, 2
  br i1 %done, label %base, label %more
base:
  ret i32 %n
more:
  %one = sub i32 %n, 1
  %first = call i32 @fibonacci(i32 %one)
  %two = sub i32 %n, 2
  %second = call i32 @fibonacci(i32 %two)
  %sum = add nsw i32 %first, %second
  ret i32 %sum
}

; CHECK-LABEL: @main(
define i32 @main() {
  %a = call i32 @factorial(i32 5)
  %b = call i32 @fibonacci(i32 10)
  %sum = add i32 %a, %b
  ret i32 %sum
}
