; RUN: irmill opt -passes=loop-crc,loop-deletion --verify-each --remarks %s -o %t.ll 2>&1 | FileCheck %s
; RUN: irmill run --interpret %s >%t.before
; RUN: irmill run %t.ll | cmp - %t.before

target triple = "x86_64-unknown-linux-gnu"

; CHECK: in @towards_low, CRC loop replaced by a table
define i32 @towards_low(i32 %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %crc = phi i32 [ %start, %entry ], [ %new, %loop ]
  %bit = and i32 %crc, 1
  %mask = sub i32 0, %bit
  %term = and i32 %mask, -306674912
  %shifted = lshr i32 %crc, 1
  %new = xor i32 %shifted, %term
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 8
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %new
}

; CHECK: in @towards_high, CRC loop replaced by a table
define i16 @towards_high(i16 %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %crc = phi i16 [ %start, %entry ], [ %new, %loop ]
  %top = icmp slt i16 %crc, 0
  %shifted = shl i16 %crc, 1
  %divided = xor i16 %shifted, 4129
  %new = select i1 %top, i16 %divided, i16 %shifted
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 16
  br i1 %more, label %loop, label %exit
exit:
  ret i16 %new
}

; An addition carries from bit to bit.
; CHECK-NOT: @adding
define i16 @adding(i16 %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %crc = phi i16 [ %start, %entry ], [ %new, %loop ]
  %top = icmp slt i16 %crc, 0
  %shifted = shl i16 %crc, 1
  %divided = add i16 %shifted, 4129
  %new = select i1 %top, i16 %divided, i16 %shifted
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 8
  br i1 %more, label %loop, label %exit
exit:
  ret i16 %new
}

@format = private constant [10 x i8] c"%x %x %x\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = mul i32 %i, -1640531535
  %half = trunc i32 %x to i16
  %a = call i32 @towards_low(i32 %x)
  %b = call i16 @towards_high(i16 %half)
  %c = call i16 @adding(i16 %half)
  %b.wide = zext i16 %b to i32
  %c.wide = zext i16 %c to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b.wide, i32 %c.wide)
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 600
  br i1 %more, label %loop, label %exit
exit:
  ret i32 0
}
