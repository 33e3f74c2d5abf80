; Inline and module assembly, in both syntaxes.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

module asm ".globl double_it"
module asm "double_it: .cfi_startproc; lea (%rdi,%rdi), %rax; ret; .cfi_endproc"
declare i64 @double_it(i64)

define i64 @jumps(i64 %x) {
  %out = callbr i64 asm "lea 1($1), $0; test $1, $1; jz ${2:l}", "=&r,r,!i,~{flags}"(i64 %x) to label %plain [label %zero]
plain:
  ret i64 %out
zero:
  %r = add i64 %out, 100
  ret i64 %r
}

define i32 @main() {
  %r1 = call i64 @double_it(i64 21)
  call void @check(i32 1, i64 %r1, i64 42)
  %sum = call {i64, i8} asm inteldialect "add $0, $3", "=r,={@ccc},0,r"(i64 -1, i64 3)
  %r2 = extractvalue {i64, i8} %sum, 0
  call void @check(i32 2, i64 %r2, i64 2)
  %carry = extractvalue {i64, i8} %sum, 1
  %r3 = zext i8 %carry to i64
  call void @check(i32 3, i64 %r3, i64 1)
  %slot = alloca i64
  call void asm "movq $1, $0; movq $$0, %rbx", "=*m,i,~{rbx}"(ptr elementtype(i64) %slot, i32 -5)
  %r4 = load i64, ptr %slot
  call void @check(i32 4, i64 %r4, i64 -5)
  %scaled = call double asm "fscale", "={st},0,{st(1)}"(double 3.0, double 2.0)
  %r5 = fptosi double %scaled to i64
  call void @check(i32 5, i64 %r5, i64 12)
  %r6 = call i64 asm ".pushsection .rodata; 1: .quad 66; .popsection; .p2align 4; mov 1b(%rip), $0", "=r"()
  call void @check(i32 6, i64 %r6, i64 66)
  %r7 = call i64 @jumps(i64 0)
  call void @check(i32 7, i64 %r7, i64 101)
  %r8 = call i64 @jumps(i64 4)
  call void @check(i32 8, i64 %r8, i64 5)
  ret i32 0
}
