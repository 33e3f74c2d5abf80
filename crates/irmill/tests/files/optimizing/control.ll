; Every shape of switch, and indirect jumps into blocks with phis, go where they should.
; RUN: bash %S/../codegen/Inputs/every-way.sh %s
; RUN: irmill llc %s -o - | FileCheck %s

declare void @check(i32, i64, i64)

; The table is longer than the function, so its entries must count from its start in a listing too.
; CHECK-LABEL: table:
; CHECK: jmpq *
define i64 @table(i8 %x) noinline {
  switch i8 %x, label %none [i8 -20, label %a  i8 -9, label %b  i8 0, label %c  i8 7, label %d  i8 21, label %a]
a: ret i64 1
b: ret i64 2
c: ret i64 3
d: ret i64 4
none: ret i64 0
}

; CHECK-LABEL: bits:
; CHECK: btq
; CHECK-NOT: jmpq *
define i64 @bits(i32 %x) noinline {
  switch i32 %x, label %none [i32 109, label %a  i32 110, label %a  i32 113, label %a  i32 132, label %a  i32 160, label %a]
a: ret i64 1
none: ret i64 0
}

; CHECK-LABEL: sparse:
define i64 @sparse(i64 %x) noinline {
  switch i64 %x, label %none [i64 -9223372036854775808, label %a  i64 1000, label %b  i64 1001, label %b  i64 1002, label %b
                              i64 70000, label %c  i64 4294967296, label %d  i64 9223372036854775807, label %c]
a: ret i64 1
b: ret i64 2
c: ret i64 3
d: ret i64 4
none: ret i64 0
}

; Two indirect jumps and a plain one meet at %count, and one of each at %done.
define i64 @machine(ptr %program, i1 %skips) noinline {
entry:
  %first = load volatile ptr, ptr %program
  br i1 %skips, label %plain, label %start
plain:
  %at_end = icmp eq ptr %first, blockaddress(@machine, %done)
  br i1 %at_end, label %done, label %count
start:
  indirectbr ptr %first, [label %count]
count:
  %a = phi i64 [1, %start], [5, %plain], [%b, %count]
  %b = phi i64 [2, %start], [7, %plain], [%sum, %count]
  %at = phi ptr [%program, %start], [%program, %plain], [%next, %count]
  %sum = add i64 %a, %b
  %next = getelementptr ptr, ptr %at, i64 1
  %to = load volatile ptr, ptr %next
  indirectbr ptr %to, [label %count, label %done]
done:
  %r = phi i64 [%a, %count], [-1, %plain]
  ret i64 %r
}

@program = global [4 x ptr] [ptr blockaddress(@machine, %count), ptr blockaddress(@machine, %count),
                             ptr blockaddress(@machine, %count), ptr blockaddress(@machine, %done)]

define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i64 [-128, %entry], [%next, %loop]
  %hash = phi i64 [0, %entry], [%mixed, %loop]
  %byte = trunc i64 %i to i8
  %from_table = call i64 @table(i8 %byte)
  %moved = add i64 %i, 100
  %word = trunc i64 %moved to i32
  %from_bits = call i64 @bits(i32 %word)
  %high = add i64 %i, 1000
  %from_sparse = call i64 @sparse(i64 %high)
  %two = add i64 %from_table, %from_bits
  %three = add i64 %two, %from_sparse
  %weighted = mul i64 %three, %i
  %mixed = add i64 %hash, %weighted
  %next = add i64 %i, 1
  %again = icmp slt i64 %next, 128
  br i1 %again, label %loop, label %exit
exit:
  call void @check(i32 1, i64 %mixed, i64 141)
  %least = call i64 @sparse(i64 -9223372036854775808)
  call void @check(i32 2, i64 %least, i64 1)
  %large = call i64 @sparse(i64 4294967296)
  call void @check(i32 3, i64 %large, i64 4)
  %started = call i64 @machine(ptr @program, i1 false)
  call void @check(i32 4, i64 %started, i64 3)
  %skipped = call i64 @machine(ptr @program, i1 true)
  call void @check(i32 5, i64 %skipped, i64 12)
  ret i32 0
}
