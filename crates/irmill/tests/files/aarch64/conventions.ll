; Where arguments go, in the cases that AAPCS64 leaves to LLVM.
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

; CHECK-LABEL: odd_vector_of_words:
; CHECK: {{fmov|mov}} x0, {{d2|v2.d\[0\]}}
define i64 @odd_vector_of_words(<3 x i64> %lanes) {
  %last = extractelement <3 x i64> %lanes, i32 2
  ret i64 %last
}

; Its lanes would not fit one vector register, so each takes a general one.
; CHECK-LABEL: after_long_mask:
; CHECK: ldr x0, [{{sp|x29}}, #{{[0-9]+}}]
define i64 @after_long_mask(<32 x i1> %mask, i64 %next) {
  ret i64 %next
}

; CHECK-LABEL: narrow_under_preserve_none:
; CHECK: mov x0, x20
define preserve_nonecc i64 @narrow_under_preserve_none(i16 %narrow, i64 %first) {
  ret i64 %first
}

; CHECK-LABEL: wide_pair:
; CHECK: mov x0, x2
define i64 @wide_pair(i64 %first, i128 %pair) {
  %low = trunc i128 %pair to i64
  ret i64 %low
}

declare extern_weak void @optional()

; The linker would turn a jump to a missing function into none.
; CHECK-LABEL: calls_weak:
; CHECK: bl optional
define void @calls_weak() {
  tail call void @optional()
  ret void
}

; CHECK-LABEL: leaf:
; CHECK-NOT: x29
; CHECK: ret
define void @leaf() "frame-pointer"="non-leaf-no-reserve" {
  ret void
}

; CHECK-LABEL: result_under_preserve_none:
; CHECK: str x21, [x20]
define preserve_nonecc void @result_under_preserve_none(ptr sret(i64) %result, i64 %value) {
  store i64 %value, ptr %result
  ret void
}

; Each lane takes four words.
; CHECK-LABEL: after_long_lanes:
; CHECK-NOT: {{x6$}}
; CHECK: ldr {{x[0-9]+}}, [
define i64 @after_long_lanes(<2 x i192> %lanes, i64 %next) {
  ret i64 %next
}

; CHECK-LABEL: after_spilled_pairs:
; CHECK: ldr x0, [sp, #24]
define preserve_nonecc i64 @after_spilled_pairs([23 x i64] %words, [2 x i128] %pairs, i64 %next) {
  ret i64 %next
}
