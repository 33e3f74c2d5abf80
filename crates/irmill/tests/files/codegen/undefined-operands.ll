; An `undef` operand has one value within one instruction, even if its expansion uses it twice.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

@all = global i8 -1
@pattern = global i8 90

define i8 @select_mask(ptr %conditions, ptr %values) {
  %condition = load <8 x i1>, ptr %conditions
  %value = load <8 x i1>, ptr %values
  %chosen = select <8 x i1> %condition, <8 x i1> %value, <8 x i1> undef
  %bits = bitcast <8 x i1> %chosen to i8
  ret i8 %bits
}

define i1 @saturates(i64 %largest) {
  %sum = call i64 @llvm.sadd.sat.i64(i64 undef, i64 %largest)
  %in_range = icmp sge i64 %sum, -1
  ret i1 %in_range
}

define i32 @main() {
  %mask = call i8 @select_mask(ptr @all, ptr @pattern)
  %got1 = zext i8 %mask to i64
  call void @check(i32 1, i64 %got1, i64 90)
  %in_range = call i1 @saturates(i64 9223372036854775807)
  %got2 = zext i1 %in_range to i64
  call void @check(i32 2, i64 %got2, i64 1)
  ret i32 0
}
