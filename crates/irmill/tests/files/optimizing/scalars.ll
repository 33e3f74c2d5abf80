; Several instructions become one wherever x86 has it.
; RUN: irmill llc %s -o - | FileCheck %s
; RUN: irmill llc -mcpu=x86-64-v3 %s -o - | FileCheck %s --check-prefix=BMI

; CHECK-LABEL: addressed:
; CHECK-NOT: %rbp
; CHECK: addl 12(%rdi,%rsi,4), %e
define i32 @addressed(ptr %p, i64 %i, i32 %x) {
  %j = add i64 %i, 3
  %q = getelementptr i32, ptr %p, i64 %j
  %v = load i32, ptr %q
  %r = add i32 %v, %x
  ret i32 %r
}

; CHECK-LABEL: updated:
; CHECK: orw %si, 2(%rdi)
; CHECK-NEXT: retq
define void @updated(ptr %p, i16 %x) {
  %q = getelementptr i16, ptr %p, i64 1
  %old = load i16, ptr %q
  %new = or i16 %x, %old
  store i16 %new, ptr %q
  ret void
}

; A load stays before a store that may change what it reads.
; CHECK-LABEL: read_first:
; CHECK: movl (%rdi),
; CHECK-NEXT: movl $0, (%rsi)
define i32 @read_first(ptr %p, ptr %q, i32 %x) {
  %v = load i32, ptr %p
  store i32 0, ptr %q
  %r = add i32 %x, %v
  ret i32 %r
}

; CHECK-LABEL: scaled:
; CHECK: leaq 7(%rdi,%rsi,8), %rax
; CHECK-NEXT: retq
define i64 @scaled(i64 %a, i64 %b) {
  %s = shl i64 %b, 3
  %t = add i64 %a, %s
  %r = add i64 %t, 7
  ret i64 %r
}

; CHECK-LABEL: chosen:
; CHECK: cmpl %esi, %edi
; CHECK-NEXT: cmov
define i64 @chosen(i32 %a, i32 %b, i64 %x, i64 %y) {
  %c = icmp slt i32 %a, %b
  %r = select i1 %c, i64 %x, i64 %y
  ret i64 %r
}

; CHECK-LABEL: checked:
; CHECK: addl
; CHECK-NEXT: jo
; CHECK: retq
; CHECK: ud2
define i32 @checked(i32 %a, i32 %b) {
  %pair = call {i32, i1} @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
  %overflows = extractvalue {i32, i1} %pair, 1
  %sum = extractvalue {i32, i1} %pair, 0
  br i1 %overflows, label %trap, label %fine
trap:
  call void @llvm.trap()
  unreachable
fine:
  ret i32 %sum
}

; CHECK-LABEL: divided:
; CHECK-NOT: {{div[lq]}}
; CHECK: retq
define i64 @divided(i64 %a, i32 %b) {
  %q = udiv i64 %a, 7
  %m = srem i32 %b, 10
  %w = sext i32 %m to i64
  %r = add i64 %q, %w
  ret i64 %r
}

; CHECK-LABEL: product:
; CHECK: mulq
; CHECK-NOT: mul
; CHECK: retq
define i128 @product(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %r = mul i128 %x, %y
  ret i128 %r
}

; CHECK-LABEL: low_bits:
; CHECK: shlq %cl,
; BMI-LABEL: low_bits:
; BMI: bzhiq %rsi, %rdi, %rax
define i64 @low_bits(i64 %x, i64 %n) {
  %high = shl i64 -1, %n
  %low = xor i64 %high, -1
  %r = and i64 %x, %low
  ret i64 %r
}

; CHECK-LABEL: copied:
; CHECK-COUNT-4: movups
; CHECK-NEXT: retq
define void @copied(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 27, i1 false)
  ret void
}

; A cast to more bits than were loaded reads no more.
; CHECK-LABEL: widened_pointer:
; CHECK-NOT: movups (%rdi)
; CHECK: retq
define <2 x i64> @widened_pointer(ptr %p) {
  %q = load ptr, ptr %p
  %wide = ptrtoint ptr %q to i128
  %r = bitcast i128 %wide to <2 x i64>
  ret <2 x i64> %r
}

; CHECK-LABEL: odd_constant:
; CHECK: movabsq $1099511627775, %rax
define zeroext i40 @odd_constant() {
  ret i40 -1
}
