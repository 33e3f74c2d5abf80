; Trees of instructions that become one, and neighbours that merge.
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

; CHECK-LABEL: shifted:
; CHECK: add x0, x0, x1, lsl #3
define i64 @shifted(i64 %a, i64 %b) {
  %scaled = shl i64 %b, 3
  %sum = add i64 %a, %scaled
  ret i64 %sum
}

; CHECK-LABEL: extended:
; CHECK: sub x0, x0, w1, sxtw
define i64 @extended(i64 %a, i32 %b) {
  %wide = sext i32 %b to i64
  %difference = sub i64 %a, %wide
  ret i64 %difference
}

; CHECK-LABEL: indexed:
; CHECK: ldr w0, [x0, w1, sxtw #2]
define i32 @indexed(ptr %table, i32 %index) {
  %wide = sext i32 %index to i64
  %place = getelementptr i32, ptr %table, i64 %wide
  %value = load i32, ptr %place
  ret i32 %value
}

; CHECK-LABEL: paired:
; CHECK: ldp [[FIRST:x[0-9]+]], [[SECOND:x[0-9]+]], [x1]
; CHECK-NEXT: stp [[SECOND]], [[FIRST]], [x0]
define void @paired(ptr noalias %to, ptr noalias %from) {
  %first = load i64, ptr %from
  %from.8 = getelementptr i8, ptr %from, i64 8
  %second = load i64, ptr %from.8
  store i64 %second, ptr %to
  %to.8 = getelementptr i8, ptr %to, i64 8
  store i64 %first, ptr %to.8
  ret void
}

; CHECK-LABEL: volatile_apart:
; CHECK: str x1, [x0]
; CHECK-NEXT: str x1, [x0, #8]
define void @volatile_apart(ptr %to, i64 %a) {
  store volatile i64 %a, ptr %to
  %to.8 = getelementptr i8, ptr %to, i64 8
  store volatile i64 %a, ptr %to.8
  ret void
}

; CHECK-LABEL: stepped:
; CHECK: str w1, [x0], #4
define ptr @stepped(ptr %to, i32 %value) {
  store i32 %value, ptr %to
  %next = getelementptr i8, ptr %to, i64 4
  ret ptr %next
}

; CHECK-LABEL: multiply_add:
; CHECK: madd w0, w0, w1, w2
define i32 @multiply_add(i32 %a, i32 %b, i32 %c) {
  %product = mul i32 %a, %b
  %sum = add i32 %product, %c
  ret i32 %sum
}

; CHECK-LABEL: both:
; CHECK: cmp w0, w1
; CHECK-NEXT: ccmp w2, #5, #0, lt
; CHECK-NEXT: csel w0, w0, w2, eq
define i32 @both(i32 %a, i32 %b, i32 %c) {
  %less = icmp slt i32 %a, %b
  %five = icmp eq i32 %c, 5
  %both = and i1 %less, %five
  %chosen = select i1 %both, i32 %a, i32 %c
  ret i32 %chosen
}

; CHECK-LABEL: field:
; CHECK: ubfx w0, w0, #5, #7
define i32 @field(i32 %a) {
  %down = lshr i32 %a, 5
  %field = and i32 %down, 127
  ret i32 %field
}

; CHECK-LABEL: logical:
; CHECK: eor x0, x0, #0xff00ff00ff00ff
define i64 @logical(i64 %a) {
  %masked = xor i64 %a, u0x00ff00ff00ff00ff
  ret i64 %masked
}

declare void @effect()

; CHECK-LABEL: zero:
; CHECK: cbz x0,
define void @zero(i64 %a) {
  %is_zero = icmp eq i64 %a, 0
  br i1 %is_zero, label %done, label %act
act:
  call void @effect()
  br label %done
done:
  ret void
}

; CHECK-LABEL: bit:
; CHECK: tbz w0, #6,
define void @bit(i64 %a) {
  %bit = and i64 %a, 64
  %is_clear = icmp eq i64 %bit, 0
  br i1 %is_clear, label %done, label %act
act:
  call void @effect()
  br label %done
done:
  ret void
}

; CHECK-LABEL: lanes:
; CHECK: fmla v2.4s, v0.4s, v1.4s
define <4 x float> @lanes(<4 x float> %a, <4 x float> %b, <4 x float> %c) {
  %sum = call <4 x float> @llvm.fma.v4f32(<4 x float> %a, <4 x float> %b, <4 x float> %c)
  ret <4 x float> %sum
}
