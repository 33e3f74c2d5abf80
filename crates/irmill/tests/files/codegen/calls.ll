; Setting up arguments clobbers neither each other nor the callee, and a tail call takes no stack.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

define i64 @digits(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f) {
  %ab = mul i64 %a, 10
  %s1 = add i64 %ab, %b
  %abc = mul i64 %s1, 10
  %s2 = add i64 %abc, %c
  %def = mul i64 %s2, 10
  %s3 = add i64 %def, %f
  ret i64 %s3
}

define i64 @permute(ptr %callee, i64 %a, i64 %b, i64 %c) {
  %r = call i64 %callee(i64 %c, i64 %b, i64 %a, i64 %b, i64 %a, i64 %c)
  ret i64 %r
}

define i64 @count(i64 %n, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %x, i64 %y) {
  %zero = icmp eq i64 %n, 0
  br i1 %zero, label %done, label %more
more:
  %less = sub i64 %n, 1
  %r = musttail call i64 @count(i64 %less, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %y, i64 %x)
  ret i64 %r
done:
  ret i64 %x
}

define i64 @sum(i64 %first, ...) {
  %list = alloca [24 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  %int = va_arg ptr %list, i64
  %float = va_arg ptr %list, double
  %long = va_arg ptr %list, x86_fp80
  %b = fptosi double %float to i64
  %c = fptosi x86_fp80 %long to i64
  %s1 = add i64 %first, %int
  %s2 = add i64 %s1, %b
  %s3 = add i64 %s2, %c
  ret i64 %s3
}

define i64 @thunk(i64 %first, ...) {
  call void @check(i32 9, i64 %first, i64 1)
  %r = musttail call i64 (i64, ...) @sum(i64 1000, ...)
  ret i64 %r
}

define i32 @main() {
  %r1 = call i64 @permute(ptr @digits, i64 1, i64 2, i64 3)
  call void @check(i32 1, i64 %r1, i64 3213)
  %r2 = call i64 @count(i64 1000001, i64 0, i64 0, i64 0, i64 0, i64 0, i64 4, i64 5)
  call void @check(i32 2, i64 %r2, i64 5)
  %r3 = call i64 (i64, ...) @thunk(i64 1, i64 200, double 30.0, x86_fp80 0xK40018000000000000000)
  call void @check(i32 3, i64 %r3, i64 1234)
  ret i32 0
}
