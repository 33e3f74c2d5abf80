; Prints the primes below 50.
;
;     irmill run examples/primes.ll

@format = private constant [4 x i8] c"%d \00"

declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

define internal i1 @is_prime(i32 %n) {
entry:
  br label %test

test:
  %divisor = phi i32 [ 2, %entry ], [ %next, %try ]
  %square = mul i32 %divisor, %divisor
  %exhausted = icmp ugt i32 %square, %n
  br i1 %exhausted, label %done, label %try

try:
  %rest = urem i32 %n, %divisor
  %next = add i32 %divisor, 1
  %divides = icmp eq i32 %rest, 0
  br i1 %divides, label %done, label %test

done:
  ret i1 %exhausted
}

define i32 @main() {
entry:
  br label %loop

loop:
  %n = phi i32 [ 2, %entry ], [ %next, %onward ]
  %prime = call i1 @is_prime(i32 %n)
  br i1 %prime, label %print, label %onward

print:
  call i32 (ptr, ...) @printf(ptr @format, i32 %n)
  br label %onward

onward:
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 50
  br i1 %more, label %loop, label %done

done:
  call i32 @putchar(i32 10)
  ret i32 0
}
