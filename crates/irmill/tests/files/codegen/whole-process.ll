; A program that runs in memory has the process to itself: no thread of ours takes its signals or outlives it, and no
; frame of ours meets its exceptions.
; RUN: timeout 60 irmill run -j4 -l:libstdc++.so.6 %s | FileCheck %s
; CHECK: errno was 0, and the signal waited
; RUN: exits 134 irmill run -j4 -l:libstdc++.so.6 %s -- throw 2>&1 | FileCheck %s --check-prefix=THROWN
; THROWN: terminate called after throwing an instance of 'int'

@_ZTIi = external constant ptr
@message = constant [37 x i8] c"errno was %d, and the signal waited\0A\00"

declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare i32 @sigprocmask(i32, ptr, ptr)
declare i32 @sigwait(ptr, ptr)
declare i32 @getpid()
declare i32 @kill(i32, i32)
declare ptr @__errno_location()
declare i32 @printf(ptr, ...)
declare void @pthread_exit(ptr)

define i32 @main(i32 %count) {
  %signals = alloca i1024
  %taken = alloca i32
  %place = call ptr @__errno_location()
  %errno = load i32, ptr %place
  %throws = icmp eq i32 %count, 2
  br i1 %throws, label %throw, label %signal
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
signal:
  ; Only SIGUSR1, which is 10.
  store i1024 512, ptr %signals
  call i32 @sigprocmask(i32 0, ptr %signals, ptr null)
  %self = call i32 @getpid()
  call i32 @kill(i32 %self, i32 10)
  call i32 @sigwait(ptr %signals, ptr %taken)
  call i32 (ptr, ...) @printf(ptr @message, i32 %errno)
  call void @pthread_exit(ptr null)
  unreachable
}
