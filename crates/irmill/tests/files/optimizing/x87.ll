; RUN: irmill llc -O2 --remarks %s -o - 2>%t | FileCheck %s
; RUN: irmill count 0 <%t
; RUN: irmill build -O2 %s -o %t && %t

target triple = "x86_64-unknown-linux-gnu"

; The sum stays on the x87 stack.
; CHECK-LABEL: squares:
; CHECK: fmul
; CHECK-NOT: fstpt
; CHECK: fadd
; CHECK-NOT: fstpt
; CHECK: j{{[a-z]+}}
define x86_fp80 @squares(ptr %a, i64 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi x86_fp80 [ 0xK00000000000000000000, %entry ], [ %new, %loop ]
  %place = getelementptr double, ptr %a, i64 %i
  %narrow = load double, ptr %place
  %x = fpext double %narrow to x86_fp80
  %square = fmul x86_fp80 %x, %x
  %new = fadd x86_fp80 %sum, %square
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret x86_fp80 %new
}

; CHECK-LABEL: root:
; CHECK: fsqrt
define x86_fp80 @root(x86_fp80 %x) noinline {
  %y = call x86_fp80 asm "fsqrt", "={st},0"(x86_fp80 %x)
  ret x86_fp80 %y
}

; The second operand stays on the stack, and must be dropped afterwards.
define x86_fp80 @scaled(x86_fp80 %x, x86_fp80 %power) noinline {
  %y = call x86_fp80 asm "fscale", "={st},0,{st(1)}"(x86_fp80 %x, x86_fp80 %power)
  ret x86_fp80 %y
}

@sides = global [2 x double] [double 3.0, double 4.0]

define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = call x86_fp80 @squares(ptr @sides, i64 2)
  %length = call x86_fp80 @root(x86_fp80 %sum)
  %power = sitofp i32 %i to x86_fp80
  %large = call x86_fp80 @scaled(x86_fp80 %length, x86_fp80 %power)
  %next = add i32 %i, 1
  %more = icmp ne i32 %next, 11
  br i1 %more, label %loop, label %exit
exit:
  %whole = fptosi x86_fp80 %large to i32
  %wrong = icmp ne i32 %whole, 5120
  %status = zext i1 %wrong to i32
  ret i32 %status
}
