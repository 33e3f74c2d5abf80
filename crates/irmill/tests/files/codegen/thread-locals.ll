; A thread-local access may hide a call, which must clobber nothing; and each thread has its own.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

@own = thread_local global [2 x i64] [i64 5, i64 6]
@zeroed = internal thread_local(initialexec) global i64 0, align 64

define i64 @mix(i64 %a, i64 %b, double %c) {
  %sum = add i64 %a, %b
  %value = load i64, ptr getelementptr (i64, ptr @own, i64 1)
  %address = call ptr @llvm.threadlocal.address.p0(ptr @zeroed)
  %more = load i64, ptr %address
  %whole = fptosi double %c to i64
  %s1 = add i64 %sum, %value
  %s2 = add i64 %s1, %more
  %s3 = add i64 %s2, %whole
  %s4 = add i64 %s3, %a
  ret i64 %s4
}

define ptr @other(ptr %unused) {
  %r = call i64 @mix(i64 1000, i64 100, double 10.0)
  call void @check(i32 1, i64 %r, i64 2116)
  store i64 77, ptr @zeroed
  ret ptr null
}

define i32 @main() {
  store i64 1, ptr @zeroed
  %thread = alloca i64
  call i32 @pthread_create(ptr %thread, ptr null, ptr @other, ptr null)
  %id = load i64, ptr %thread
  call i32 @pthread_join(i64 %id, ptr null)
  %r = call i64 @mix(i64 1000, i64 100, double 10.0)
  call void @check(i32 2, i64 %r, i64 2117)
  ret i32 0
}
