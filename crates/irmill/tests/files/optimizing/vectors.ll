; RUN: irmill llc %s -o - | FileCheck %s --check-prefixes=ALL,SSE2
; RUN: irmill llc -mcpu=corei7 %s -o - | FileCheck %s --check-prefixes=ALL,SSE4
; RUN: irmill llc -mcpu=x86-64-v3 %s -o - | FileCheck %s --check-prefixes=ALL,AVX2

declare void @other()

; ALL-LABEL: least:
; SSE2: psubusw
; SSE2-NEXT: psubw
; SSE4: pminuw
; AVX2: vpminuw
; ALL-NEXT: retq
define <8 x i16> @least(<8 x i16> %a, <8 x i16> %b) {
  %c = icmp uge <8 x i16> %a, %b
  %r = select <8 x i1> %c, <8 x i16> %b, <8 x i16> %a
  ret <8 x i16> %r
}

; A mask goes from comparison to use without passing through bits.
; ALL-LABEL: counted:
; ALL: pcmpeqd
; ALL-NEXT: psubd
; ALL-NOT: movmsk
; ALL: retq
define <4 x i32> @counted(<4 x i32> %sum, <4 x i32> %a, <4 x i32> %b) {
  %c = icmp eq <4 x i32> %a, %b
  %one = zext <4 x i1> %c to <4 x i32>
  %r = add <4 x i32> %sum, %one
  ret <4 x i32> %r
}

; Only AVX may take an unaligned operand from memory.
; ALL-LABEL: unaligned:
; SSE2: movups (%rdi),
; AVX2: vpaddb (%rdi),
define <16 x i8> @unaligned(<16 x i8> %a, ptr %p) {
  %b = load <16 x i8>, ptr %p, align 1
  %r = add <16 x i8> %a, %b
  ret <16 x i8> %r
}

; ALL-LABEL: wide:
; SSE2-COUNT-2: paddd
; AVX2: vpaddd {{.*}}%ymm
; AVX2: vzeroupper
; ALL: callq other
; ALL-NOT: vzeroupper
; ALL: retq
define void @wide(ptr %p, ptr %q) {
  %a = load <8 x i32>, ptr %p
  %b = load <8 x i32>, ptr %q
  %r = add <8 x i32> %a, %b
  store <8 x i32> %r, ptr %p
  call void @other()
  ret void
}
