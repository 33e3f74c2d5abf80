; Operands that do not fit an instruction: INT64_MIN, a far offset, and a vector that is not aligned.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

@bytes = global [9 x i32] [i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8], align 16

define void @test(i64 %one, ptr %unaligned) {
  %r1 = sub i64 %one, -9223372036854775808
  call void @check(i32 1, i64 %r1, i64 -9223372036854775807)
  %above = icmp sgt i64 %one, -9223372036854775808
  %r2 = zext i1 %above to i64
  call void @check(i32 2, i64 %r2, i64 1)
  %r3 = mul i64 %one, 2147483648
  call void @check(i32 3, i64 %r3, i64 2147483648)
  %far = getelementptr [4294967296 x i8], ptr null, i64 %one, i64 -9223372036854775808
  %r4 = ptrtoint ptr %far to i64
  call void @check(i32 4, i64 %r4, i64 -9223372032559808512)
  %loaded = load <4 x i32>, ptr %unaligned, align 4
  %sum = add <4 x i32> <i32 10, i32 20, i32 30, i32 40>, %loaded
  %lane = extractelement <4 x i32> %sum, i64 %one
  %r5 = zext i32 %lane to i64
  call void @check(i32 5, i64 %r5, i64 22)
  ret void
}

define i32 @main() {
  call void @test(i64 1, ptr getelementptr (i32, ptr @bytes, i64 1))
  ret i32 0
}
