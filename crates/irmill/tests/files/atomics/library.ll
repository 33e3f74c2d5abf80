; What is too wide or misaligned goes to libatomic, and a float loop ends on NaN.
; RUN: irmill opt -mtriple=powerpc-linux-gnu -passes=atomic-expand %s | FileCheck %s
; RUN: irmill opt -passes=atomic-expand %s -o %t
; RUN: irmill run --interpret --step-limit 1000 %t
; RUN: irmill run %s

@wide = global i128 5, align 16
@long = global i64 1, align 8
@nan = global float 0x7FF8000000000000

define i32 @main() {
; CHECK: call i1 @__atomic_compare_exchange(i32 16, ptr @wide,
  %a = atomicrmw umax ptr @wide, i128 9 seq_cst
; CHECK: call i64 @__atomic_fetch_add_8(ptr @long, i64 2, i32 3)
  %b = atomicrmw add ptr @long, i64 2 release
; CHECK: cmpxchg ptr @nan, i32
  %c = atomicrmw fadd ptr @nan, float 1.0 monotonic
; CHECK: call void @__atomic_load(i32 8, ptr @long,
  %d = load atomic i64, ptr @long acquire, align 4
  %e = load i128, ptr @wide
  %product = mul i128 %a, %e
  %low = trunc i128 %product to i64
  %sum = add i64 %low, %d
  %wrong = icmp ne i64 %sum, 48
  %status = zext i1 %wrong to i32
  ret i32 %status
}
