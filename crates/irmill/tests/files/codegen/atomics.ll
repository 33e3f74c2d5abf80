; Atomics that need a loop: every kind leaves the right value, and one on NaN ends.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

@cell = global i128 0, align 16

define i32 @main() "target-features"="+cx16" {
  store atomic i128 18446744073709551615, ptr @cell seq_cst, align 16
  atomicrmw add ptr @cell, i128 2 seq_cst
  %wide = load atomic i128, ptr @cell acquire, align 16
  %top = lshr i128 %wide, 64
  %r1 = trunc i128 %top to i64
  call void @check(i32 1, i64 %r1, i64 1)
  %r2 = atomicrmw or ptr @cell, i64 6 monotonic
  call void @check(i32 2, i64 %r2, i64 1)
  atomicrmw min ptr @cell, i8 -2 monotonic
  %r3 = atomicrmw nand ptr @cell, i64 15 release
  call void @check(i32 3, i64 %r3, i64 254)
  %nan = atomicrmw fadd ptr @cell, double 1.0 seq_cst
  %r4 = bitcast double %nan to i64
  call void @check(i32 4, i64 %r4, i64 -15)
  store atomic double 0.0, ptr @cell release, align 8
  %pair = cmpxchg ptr @cell, i16 1, i16 2 seq_cst seq_cst
  %swapped = extractvalue {i16, i1} %pair, 1
  %r5 = zext i1 %swapped to i64
  call void @check(i32 5, i64 %r5, i64 0)
  ret i32 0
}
