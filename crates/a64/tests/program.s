# Every relocation, and the directives of AArch64.
	.arch armv8.3-a
	.arch_extension crc
	.text
	.globl start
	.type start, %function
	.align 4
start:
	.cfi_startproc
	paciasp
	.cfi_negate_ra_state
	stp fp, lr, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset w30, -8
	.cfi_offset d8, -16
count .req x9
	MOV count, #(1 << 4) + 2 // A comment.
1:	subs count, count, 1; bne 1b
	.unreq count
	b.cs 2f
	cbz w0, 2f
	tbnz x0, #40, 1b
	adr x0, 3f
	ldr w1, 3f
	b .+8
	add x0, x0, #-1
	cmp w0, #4096
	ldr x0, [x1, #-8]
	ld1 {v0.16b-v3.16b}, [x0], #64
2:	bl outside
	bl "x1"
	b outside+8
	b.eq outside
	tbz w0, #1, outside
	ldr x0, outside
	adr x0, outside
	adrp x0, variable+16
	add x0, x0, :lo12:variable+16
	ldrb w1, [x0, :lo12:variable]
	strh w1, [x0, #:lo12:variable]
	ldr s1, [x0, :lo12:variable]
	ldr x1, [x0, :lo12:variable]
	ldr q1, [x0, :lo12:variable]
	adrp x0, :got:variable
	ldr x0, [x0, :got_lo12:variable]
	ldr x0, :got:variable
	adrp x0, :tlsdesc:local
	ldr x1, [x0, :tlsdesc_lo12:local]
	add x0, x0, :tlsdesc_lo12:local
	.tlsdesccall local
	blr x1
	adrp x0, :gottprel:local
	ldr x0, [x0, :gottprel_lo12:local]
	add x0, x0, #:tprel_hi12:local, lsl #12
	add x0, x0, :tprel_lo12_nc:local
	add x0, x0, :tprel_lo12:local
	movk x0, #:tprel_g1_nc:local
	movk x0, #:tprel_g0_nc:local
	movz x0, #:abs_g3:variable
	movk x0, #:abs_g2_nc:variable
	movk x0, #:abs_g1_nc:variable
	movk x0, #:abs_g0_nc:variable
	movz x0, #:abs_g2:variable
	movz w0, #:abs_g1:variable
	movz w0, #:abs_g0:variable
	movz x0, #:abs_g1:0x12345678
	ldr x2, =0x123456789abc
	ldr x3, =variable
	.inst 0xd503201f, 0x04bf5020
	ret
	.cfi_endproc
3:	.word 7
	.xword variable
	.word outside - .
	.hword 1, 2
	.ltorg
	nop
