; Masks, broadcasts and rounding in both syntaxes. An instruction that AVX has keeps its encoding.
; RUN: irmill llc %s -o - | FileCheck %s
; RUN: irmill llc -filetype=obj %s -o - | od -An -tx1 -v | tr -d '\n' | grep -q 'c5 f8 10 80 80 00 00 00'
; RUN: echo 'define <4 x i32> @f(<4 x i32> %%a) { %%r = call <4 x i32> @llvm.x86.avx512.conflict.d.128(<4 x i32> %%a) ret <4 x i32> %%r }' \
; RUN:   | not irmill llc 2>&1 | FileCheck %s --check-prefix=LACKS
; RUN: echo 'define void @f(<16 x i32> %%a) { call void asm "", "v"(<16 x i32> %%a) ret void }' \
; RUN:   | not irmill llc -mcpu=x86-64-v4 2>&1 | FileCheck %s --check-prefix=WIDE
; WIDE: an operand of 512 bits in a register is not supported

; CHECK: vaddps {rz-sae}, %zmm1, %zmm2, %zmm30{%k1}{z}
; CHECK: vpandd 64(%rax){1to16}, %zmm1, %zmm2
; CHECK: vaddps {rz-sae}, %zmm1, %zmm2, %zmm30{%k1}{z}
; LACKS: in a function without 'avx512f', is not supported: choose a CPU with -mcpu
define void @f() {
  call void asm sideeffect "vaddps {rz-sae}, %zmm1, %zmm2, %zmm30 {%k1}{z}; vpandd 64(%rax){1to16}, %zmm1, %zmm2", ""()
  call void asm sideeffect inteldialect "vaddps zmm30{k1}{z}, zmm2, zmm1, {rz-sae}", ""()
  call void asm sideeffect "vmovups 128(%rax), %xmm0", ""()
  ret void
}
