; Every count of iterations around a multiple of the factor gives the same result as before.
; RUN: irmill opt -passes=loop-partial-unroll --verify-each --remarks %s -o %t.ll 2>&1 | FileCheck %s
; RUN: irmill run --interpret %s >%t.before
; RUN: irmill run --interpret %t.ll | cmp - %t.before

target triple = "x86_64-unknown-linux-gnu"

; CHECK: in @sum, loop unrolled {{[248]}} times
define i64 @sum(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %new, %loop ]
  %place = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %place
  %wide = zext i8 %x to i64
  %new = add i64 %sum, %wide
  %next = add nuw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i64 %new
}

@letters = private constant [20 x i8] c"abcdefghijklmnopqrst"
@format = private constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  br label %loop
loop:
  %n = phi i64 [ 1, %entry ], [ %next, %loop ]
  %sum = call i64 @sum(ptr @letters, i64 %n)
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  %next = add i64 %n, 1
  %more = icmp ne i64 %n, 20
  br i1 %more, label %loop, label %exit
exit:
  ret i32 0
}
