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
