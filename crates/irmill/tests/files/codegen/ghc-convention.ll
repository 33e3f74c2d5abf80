; GHC's code pins ten values to registers, `rbp` among them, and never returns until the end.
; RUN: irmill run -O0 %s
; RUN: irmill run -O2 %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; RUN: irmill llc -O0 %s -o - | FileCheck %s --check-prefix=BASELINE

@result = global i64 0
@next = global ptr @turn

; CHECK-LABEL: second:
; CHECK-NOT: push
; CHECK: movq %rbp, %rax
; BASELINE-LABEL: second:
; BASELINE: pushq %rbp
define ghccc i64 @second(i64 %base, i64 %stack) {
  ret i64 %stack
}

; Ten million turns would overflow the stack unless each call is a jump.
define ghccc void @turn(i64 %n, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, double %x) {
  %done = icmp eq i64 %n, 0
  br i1 %done, label %finish, label %again
again:
  %m = sub i64 %n, 1
  %y = fadd double %x, 1.0
  %to = load volatile ptr, ptr @next
  tail call ghccc void %to(i64 %m, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %a, double %y)
  br label %end
finish:
  %count = fptosi double %x to i64
  %tens = mul i64 %a, 10
  %digits = add i64 %tens, %i
  %sum = add i64 %count, %digits
  store i64 %sum, ptr @result
  br label %end
end:
  ret void
}

define i32 @main() {
  %start = load volatile ptr, ptr @next
  call ghccc void %start(i64 10000000, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, double 0.0)
  %sum = load i64, ptr @result
  %wrong = icmp ne i64 %sum, 10000021
  %status = zext i1 %wrong to i32
  ret i32 %status
}
