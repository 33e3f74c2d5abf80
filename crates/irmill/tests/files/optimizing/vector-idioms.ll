; What the intrinsics of C and Rust spell in several instructions becomes one again.
; RUN: irmill opt -O2 %s | irmill llc -O2 -mcpu=x86-64-v3 | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK-LABEL: signs:
; CHECK-NOT: vpcmp
; CHECK: vpmovmskb
; CHECK-NOT: vp
; CHECK: ret
define i16 @signs(<16 x i8> %x) {
  %negative = icmp slt <16 x i8> %x, zeroinitializer
  %mask = sext <16 x i1> %negative to <16 x i8>
  %again = icmp slt <16 x i8> %mask, zeroinitializer
  %wide = sext <16 x i1> %again to <16 x i8>
  %low = lshr <16 x i8> %wide, splat (i8 7)
  %flags = trunc <16 x i8> %low to <16 x i1>
  %bits = bitcast <16 x i1> %flags to i16
  ret i16 %bits
}

; CHECK-LABEL: blend:
; CHECK-NOT: vpcmp
; CHECK: vblendvps
define <4 x float> @blend(<4 x i32> %signs, <4 x float> %a, <4 x float> %b) {
  %negative = icmp slt <4 x i32> %signs, zeroinitializer
  %chosen = select <4 x i1> %negative, <4 x float> %a, <4 x float> %b
  ret <4 x float> %chosen
}

; CHECK-LABEL: signed_halves:
; CHECK-NOT: vps
; CHECK: vpmuldq
define <2 x i64> @signed_halves(<2 x i64> %x) {
  %raised = shl <2 x i64> %x, splat (i64 32)
  %extended = ashr <2 x i64> %raised, splat (i64 32)
  %product = mul <2 x i64> %extended, splat (i64 -7)
  ret <2 x i64> %product
}

; CHECK-LABEL: negated:
; CHECK-NOT: xor
; CHECK: vfnmsub213sd
define double @negated(double %a, double %b, double %c) {
  %minus_a = fneg double %a
  %minus_c = fneg double %c
  %result = call double @llvm.fma.f64(double %minus_a, double %b, double %minus_c)
  ret double %result
}

; CHECK-LABEL: masked_store:
; CHECK: maskmovdqu
define void @masked_store(<16 x i8> %bytes, <16 x i8> %mask, ptr %to) {
  call void @llvm.x86.sse2.maskmov.dqu(<16 x i8> %bytes, <16 x i8> %mask, ptr %to)
  ret void
}

; CHECK-LABEL: rotate_by_bytes:
; CHECK-NOT: vpsll
; CHECK: vpshufb
; CHECK-NEXT: ret
define <8 x i32> @rotate_by_bytes(<8 x i32> %x) {
  %y = call <8 x i32> @llvm.fshl.v8i32(<8 x i32> %x, <8 x i32> %x, <8 x i32> splat (i32 8))
  ret <8 x i32> %y
}

; CHECK-LABEL: average:
; CHECK-NOT: vpmov
; CHECK: vpavgb
define <16 x i8> @average(<16 x i8> %a, <16 x i8> %b) {
  %x = zext <16 x i8> %a to <16 x i16>
  %y = zext <16 x i8> %b to <16 x i16>
  %sum = add <16 x i16> %x, %y
  %rounded = add <16 x i16> %sum, splat (i16 1)
  %half = lshr <16 x i16> %rounded, splat (i16 1)
  %narrow = trunc <16 x i16> %half to <16 x i8>
  ret <16 x i8> %narrow
}

; CHECK-LABEL: high_product:
; CHECK-NOT: vpmov
; CHECK: vpmulhw
define <8 x i16> @high_product(<8 x i16> %a, <8 x i16> %b) {
  %x = sext <8 x i16> %a to <8 x i32>
  %y = sext <8 x i16> %b to <8 x i32>
  %product = mul <8 x i32> %x, %y
  %high = lshr <8 x i32> %product, splat (i32 16)
  %narrow = trunc <8 x i32> %high to <8 x i16>
  ret <8 x i16> %narrow
}

; CHECK-LABEL: neighbours:
; CHECK-NOT: vpshuf
; CHECK: vphaddw
define <8 x i16> @neighbours(<8 x i16> %a, <8 x i16> %b) {
  %even = shufflevector <8 x i16> %a, <8 x i16> %b, <8 x i32> <i32 0, i32 2, i32 4, i32 6, i32 8, i32 10, i32 12, i32 14>
  %odd = shufflevector <8 x i16> %a, <8 x i16> %b, <8 x i32> <i32 1, i32 3, i32 5, i32 7, i32 9, i32 11, i32 13, i32 15>
  %sum = add <8 x i16> %even, %odd
  ret <8 x i16> %sum
}

; CHECK-LABEL: some_lanes:
; CHECK: maskmov
define void @some_lanes(ptr %p, <8 x i32> %x) {
  %wanted = icmp sgt <8 x i32> %x, zeroinitializer
  call void @llvm.masked.store.v8i32.p0(<8 x i32> %x, ptr align 4 %p, <8 x i1> %wanted)
  ret void
}
