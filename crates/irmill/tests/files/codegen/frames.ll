; Aligned, dynamic and large variables, and values that setjmp needs a second time.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)

define i64 @last(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h) {
  ret i64 %h
}

define void @misalignment(i32 %number, ptr %pointer, i64 %mask) {
  %address = ptrtoint ptr %pointer to i64
  %low = and i64 %address, %mask
  call void @check(i32 %number, i64 %low, i64 0)
  ret void
}

define void @variables(i32 %count) "probe-stack"="inline-asm" {
  %aligned = alloca i8, align 256
  %large = alloca [100000 x i8]
  call void @llvm.memset.p0.i64(ptr %large, i8 1, i64 100000, i1 false)
  call void @misalignment(i32 1, ptr %aligned, i64 255)
  %top = call ptr @llvm.stacksave.p0()
  %dynamic = alloca i64, i32 %count, align 64
  store i64 42, ptr %dynamic
  call void @misalignment(i32 2, ptr %dynamic, i64 63)
  call i64 @last(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 7, i64 8)
  %kept = load i64, ptr %dynamic
  call void @check(i32 3, i64 %kept, i64 42)
  call void @llvm.stackrestore.p0(ptr %top)
  ret void
}

define void @zig() "probe-stack"="__zig_probe_stack" {
  %large = alloca [9000 x i8]
  store volatile i8 0, ptr %large
  ret void
}

define i64 @twice(i64 %x) {
  %buffer = alloca [32 x i64], align 16
  %before = mul i64 %x, 3
  %round = call i32 @_setjmp(ptr %buffer)
  %wide = zext i32 %round to i64
  %result = add i64 %before, %wide
  %later = mul i64 %x, 5
  call void @check(i32 4, i64 0, i64 0)
  call void @check(i32 5, i64 %later, i64 50)
  %first = icmp eq i32 %round, 0
  br i1 %first, label %jump, label %done
jump:
  call void @longjmp(ptr %buffer, i32 1)
  unreachable
done:
  ret i64 %result
}

; The jump comes from an earlier block of a loop, after that block has spilled a value of its own.
define i64 @from_earlier(i64 %x) {
entry:
  %buffer = alloca [32 x i64], align 16
  br label %earlier
earlier:
  %again = phi i1 [false, %entry], [true, %set]
  %spilled = mul i64 %x, 7
  call void @check(i32 7, i64 0, i64 0)
  call void @check(i32 8, i64 %spilled, i64 70)
  br i1 %again, label %jump, label %set
jump:
  call void @longjmp(ptr %buffer, i32 1)
  unreachable
set:
  %kept = mul i64 %x, 3
  %round = call i32 @_setjmp(ptr %buffer)
  call void @check(i32 9, i64 %kept, i64 30)
  %first = icmp eq i32 %round, 0
  br i1 %first, label %earlier, label %done
done:
  ret i64 0
}

define i32 @main() {
  call i64 @from_earlier(i64 10)
  call void @variables(i32 3000)
  %r = call i64 @twice(i64 10)
  call void @check(i32 6, i64 %r, i64 31)
  ret i32 0
}
