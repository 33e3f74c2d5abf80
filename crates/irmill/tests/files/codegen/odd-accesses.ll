; Values that no single access moves, and variables that are aligned more than the frame.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

@bytes = global [16 x i8] c"\01\82\03\84\05\86\07\88\09\8A\0B\8C\0D\8E\0F\F0"

define void @first_is_overaligned() {
  %wide = alloca i64, align 64
  %next = alloca [96 x i8]
  store i64 7, ptr %wide
  call void @llvm.memset.p0.i64(ptr %next, i8 0, i64 96, i1 false)
  %address = ptrtoint ptr %wide to i64
  %low = and i64 %address, 63
  call void @check(i32 1, i64 %low, i64 0)
  %kept = load i64, ptr %wide
  call void @check(i32 2, i64 %kept, i64 7)
  ret void
}

define void @overlapping_store() {
  %words = alloca [3 x i64], align 16
  %second = getelementptr i64, ptr %words, i64 1
  %third = getelementptr i64, ptr %words, i64 2
  store i64 11, ptr %words
  store i64 22, ptr %second
  %both = load i128, ptr %words
  store i128 %both, ptr %second, align 8
  %high = load i64, ptr %third
  call void @check(i32 3, i64 %high, i64 22)
  ; The limbs are read after the variable has changed.
  %old = load i128, ptr %words
  %limbs = bitcast i128 %old to <2 x i64>
  store i64 33, ptr %words
  %low = extractelement <2 x i64> %limbs, i32 0
  call void @check(i32 4, i64 %low, i64 11)
  ret void
}

define void @product(i32 %id, i128 %a, i128 %b) {
  %checked = call {i128, i1} @llvm.umul.with.overflow.i128(i128 %a, i128 %b)
  %product = extractvalue {i128, i1} %checked, 0
  %overflows = extractvalue {i128, i1} %checked, 1
  %x = zext i128 %a to i256
  %y = zext i128 %b to i256
  %whole = mul i256 %x, %y
  %low = trunc i256 %whole to i128
  %is_large = icmp ugt i256 %whole, 340282366920938463463374607431768211455
  %same_product = icmp eq i128 %product, %low
  %same_flag = icmp eq i1 %overflows, %is_large
  %same = and i1 %same_product, %same_flag
  %result = zext i1 %same to i64
  call void @check(i32 %id, i64 %result, i64 1)
  ret void
}

define void @test(i64 %dirty) {
  call void @first_is_overaligned()
  call void @overlapping_store()
  %three = load i24, ptr @bytes, align 1
  %r5 = sext i24 %three to i64
  call void @check(i32 5, i64 %r5, i64 u0x038201)
  %five = load i40, ptr @bytes, align 1
  %r6 = zext i40 %five to i64
  call void @check(i32 6, i64 %r6, i64 u0x0584038201)
  %six = load i48, ptr @bytes, align 1
  %r7 = sext i48 %six to i64
  call void @check(i32 7, i64 %r7, i64 u0xFFFF860584038201)
  %seven = load i56, ptr @bytes, align 1
  %r8 = zext i56 %seven to i64
  call void @check(i32 8, i64 %r8, i64 u0x07860584038201)

  %vector = load <16 x i8>, ptr @bytes, align 1
  %right = lshr <16 x i8> %vector, splat (i8 7)
  %signs = trunc <16 x i8> %right to <16 x i1>
  %mask = bitcast <16 x i1> %signs to i16
  %r9 = zext i16 %mask to i64
  call void @check(i32 9, i64 %r9, i64 u0xAAAA)
  %left = shl <16 x i8> %vector, splat (i8 3)
  %halves = bitcast <16 x i8> %left to <2 x i64>
  %r10 = extractelement <2 x i64> %halves, i32 1
  call void @check(i32 10, i64 %r10, i64 u0x8078706860585048)
  %byte = trunc i64 %dirty to i8
  %first = insertelement <16 x i8> poison, i8 %byte, i32 0
  %all = shufflevector <16 x i8> %first, <16 x i8> poison, <16 x i32> zeroinitializer
  %splat = bitcast <16 x i8> %all to <2 x i64>
  %r11 = extractelement <2 x i64> %splat, i32 1
  call void @check(i32 11, i64 %r11, i64 -1)

  ; No overflow; both high limbs; each cross product; only the last carry.
  call void @product(i32 12, i128 u0xFFFFFFFFFFFFFFFF, i128 u0x10000000000000001)
  call void @product(i32 13, i128 u0x10000000000000000, i128 u0x10000000000000000)
  call void @product(i32 14, i128 u0x20000000000000000, i128 u0x8000000000000000)
  call void @product(i32 15, i128 u0x8000000000000000, i128 u0x20000000000000000)
  call void @product(i32 16, i128 u0xFFFFFFFFFFFFFFFF, i128 u0x10000000000000002)
  ret void
}

define i32 @main() {
  call void @test(i64 u0x123456789abcdeff)
  ret i32 0
}
