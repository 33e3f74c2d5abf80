; The bits above a narrow integer are stale, and a true i1 is 1, never 255.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

define zeroext i1 @truth(i64 %x) {
  %bit = trunc i64 %x to i1
  ret i1 %bit
}

define void @test(i64 %dirty) {
  %byte = trunc i64 %dirty to i8
  %half = lshr i8 %byte, 1
  %r1 = zext i8 %half to i64
  call void @check(i32 1, i64 %r1, i64 127)
  %third = udiv i8 %byte, 3
  %r2 = zext i8 %third to i64
  call void @check(i32 2, i64 %r2, i64 85)
  %odd = trunc i64 %dirty to i5
  %negative = icmp eq i5 %odd, -1
  %r3 = zext i1 %negative to i64
  call void @check(i32 3, i64 %r3, i64 1)
  %slot = alloca i8
  %bit = trunc i64 %dirty to i1
  store i1 %bit, ptr %slot
  %stored = load i8, ptr %slot
  %r4 = zext i8 %stored to i64
  call void @check(i32 4, i64 %r4, i64 1)
  %whole = call i32 @truth(i64 %dirty)
  %r5 = zext i32 %whole to i64
  call void @check(i32 5, i64 %r5, i64 1)
  %moved = getelementptr i32, ptr null, i8 %byte
  %r6 = ptrtoint ptr %moved to i64
  call void @check(i32 6, i64 %r6, i64 -4)
  %buffer = alloca [300 x i8]
  %length = trunc i64 %dirty to i32
  %short = and i32 %length, 255
  call void @llvm.memset.p0.i32(ptr %buffer, i8 0, i32 300, i1 false)
  call void @llvm.memset.p0.i8(ptr %buffer, i8 1, i8 %byte, i1 false)
  %edge = getelementptr i8, ptr %buffer, i32 %short
  %past = load i8, ptr %edge
  %r8 = zext i8 %past to i64
  call void @check(i32 8, i64 %r8, i64 0)
  switch i8 %byte, label %other [i8 -1, label %expected]
other:
  call void @check(i32 7, i64 0, i64 1)
  ret void
expected:
  ret void
}

define i32 @main() {
  call void @test(i64 u0x123456789abcdeff)
  ret i32 0
}
