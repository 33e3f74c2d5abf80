; RUN: irmill opt -passes=partially-inline-libcalls --verify-each %s | FileCheck %s
; RUN: irmill run -O2 %s

target triple = "x86_64-unknown-linux-gnu"

declare double @sqrt(double)
declare ptr @__errno_location()

; CHECK-LABEL: @root
; CHECK-DAG: call double @llvm.sqrt.f64(
; CHECK-DAG: call double @sqrt(
define double @root(double %x) noinline {
  %y = call double @sqrt(double %x)
  ret double %y
}

; CHECK-LABEL: @own_root
; CHECK-NOT: @llvm.sqrt
; CHECK: ret double
define double @own_root(double %x) {
  %y = call double @sqrt(double %x) nobuiltin
  ret double %y
}

; A negative operand still sets `errno` to EDOM.
define i32 @main() {
  %errno = call ptr @__errno_location()
  store volatile i32 0, ptr %errno
  call double @root(double -1.0)
  %error = load volatile i32, ptr %errno
  %status = sub i32 %error, 33
  ret i32 %status
}
