	.arch	armv8.6-a+crypto+sha3+sm4+fp16+fp16fml+rng
	.file	""
	.section	.text,"ax",@progbits
	.type	is_prime,@function
	.p2align	2
is_prime:
	.cfi_startproc
.L0_0_0:
	mov	w9, #2
	b	.L0_0_12
.L0_0_8:
	mov	w9, w10
.L0_0_12:
	mul	w8, w9, w9
	cmp	w8, w0
	cset	w8, hi
	b.hi	.L0_0_44
	add	w10, w9, #1
	udiv	w11, w0, w9
	msub	w9, w11, w9, w0
	cbnz	w9, .L0_0_8
.L0_0_44:
	mov	w0, w8
	ret
	.cfi_endproc
	.size	is_prime, .-is_prime
	.globl	main
	.type	main,@function
	.p2align	2
main:
	.cfi_startproc
.L1_0_0:
	stp	x19, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset 19, -16
	.cfi_offset 30, -8
	mov	w19, #2
.L1_0_8:
	mov	w0, w19
	bl	is_prime
	tbz	w0, #0, .L1_0_36
	mov	w1, w19
	adrp	x0, .L.format
	add	x0, x0, #:lo12:.L.format
	bl	printf
.L1_0_36:
	add	w19, w19, #1
	cmp	w19, #50
	b.lo	.L1_0_8
	mov	w0, #10
	bl	putchar
	mov	w0, #0
	.cfi_remember_state
	ldp	x19, x30, [sp], #16
	.cfi_def_cfa 31, 0
	.cfi_restore 19
	.cfi_restore 30
	ret
	.cfi_restore_state
	.cfi_endproc
	.size	main, .-main
	.section	.rodata,"a",@progbits
	.p2align	2
.L.format:
	.byte	37,100,32
	.zero	1
	.section	.note.GNU-stack,"",@progbits
