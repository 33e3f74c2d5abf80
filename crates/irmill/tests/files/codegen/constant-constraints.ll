; A constant outside the range of its letter goes in a register, or is refused.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; RUN: echo 'define void @f() { call void asm "", "J"(i32 64) ret void }' | not irmill llc 2>&1 | FileCheck %s --check-prefix=ERROR
; RUN: echo 'define void @f(i512 %%a) { call void asm "", "i"(i512 %%a) ret void }' | not irmill llc 2>&1 | FileCheck %s --check-prefix=ERROR
; ERROR: operand 0 does not satisfy its constraint

define void @f(ptr %p) {
; CHECK: btsq $31, (
  call void asm sideeffect "btsq $0, ($1)", "Ir,r"(i64 31, ptr %p)
; CHECK: btsq %r{{.*}}, (
  call void asm sideeffect "btsq $0, ($1)", "Ir,r"(i64 32, ptr %p)
; CHECK: outb %al, %dx
  call void asm sideeffect "outb %al, ${0:w}", "N{dx}"(i16 256)
; CHECK: pushq $200
  call void asm sideeffect "pushq $0", "N"(i8 200)
; CHECK: pushq %r
  call void asm sideeffect "pushq $0", "Kr"(i64 128)
; CHECK: pushq %r
  call void asm sideeffect "pushq $0", "Lr"(i64 254)
; CHECK: pushq %r
  call void asm sideeffect "pushq $0", "Zr"(i64 -1)
; In Intel syntax, `$$` prints nothing.
; CHECK: pushq $4
  call void asm sideeffect inteldialect "push $$4", ""()
  ret void
}
