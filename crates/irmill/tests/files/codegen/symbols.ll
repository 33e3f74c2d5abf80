; Aliases, indirect functions, weak references, constructors, sections, relative tables and prefix data.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)
declare extern_weak void @absent()

@pair = global [2 x i64] [i64 1, i64 2]
@second = alias i64, getelementptr (i64, ptr @pair, i64 1)
@order = internal global i64 0
@among_code = constant {i8, [15 x i8]} {i8 1, [15 x i8] zeroinitializer}, section ".text"
@after_it = constant i8 2, section ".text"
@common = common global i64 0
@"odd name" = private constant i64 7, section "numbers"
@llvm.used = appending global [1 x ptr] [ptr @"odd name"], section "llvm.metadata"
@__start_numbers = external global i64
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @eight to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@chosen = ifunc i64 (), ptr @choose
@llvm.global_ctors = appending global [2 x {i32, ptr, ptr}] [
  {i32, ptr, ptr} {i32 65535, ptr @late, ptr null}, {i32, ptr, ptr} {i32 101, ptr @early, ptr null}]

$shared = comdat any
define linkonce_odr hidden i64 @shared() comdat {
  ret i64 3
}

define internal i64 @eight() prefix i64 99 {
  ret i64 8
}

define internal ptr @choose() {
  ret ptr @shared
}

; No library has this function: the front end counts on its being inlined.
define available_externally i64 @inlined() alwaysinline {
  ret i64 5
}

define internal void @early() {
  store i64 1, ptr @order
  ret void
}

define internal void @late() {
  %before = load i64, ptr @order
  %after = mul i64 %before, 10
  store i64 %after, ptr @order
  ret void
}

define i32 @main() {
  %r1 = load i64, ptr @second
  call void @check(i32 1, i64 %r1, i64 2)
  call void @check(i32 2, i64 ptrtoint (ptr @absent to i64), i64 0)
  %r3 = load i64, ptr @order
  call void @check(i32 3, i64 %r3, i64 10)
  %r4 = load i64, ptr @__start_numbers
  call void @check(i32 4, i64 %r4, i64 7)
  %target = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  %r5 = call i64 %target()
  call void @check(i32 5, i64 %r5, i64 8)
  %r6 = load i64, ptr getelementptr (i64, ptr @eight, i64 -1), align 1
  call void @check(i32 6, i64 %r6, i64 99)
  %r7 = call i64 @chosen()
  call void @check(i32 7, i64 %r7, i64 3)
  %r8 = load i64, ptr @common
  call void @check(i32 8, i64 %r8, i64 0)
  %r9 = call i64 @inlined()
  call void @check(i32 9, i64 %r9, i64 5)
  %r10 = load i64, ptr getelementptr (i8, ptr @among_code, i64 8), align 1
  call void @check(i32 10, i64 %r10, i64 0)
  ret i32 0
}
