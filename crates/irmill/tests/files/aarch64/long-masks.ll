; Operations on masks of sixteen lanes take the most registers in the baseline tier.
; RUN: irmill llc -O0 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

; CHECK-LABEL: all_in_words:
; CHECK: bic w
define i16 @all_in_words(i16 %a, i16 %b, i16 %c) {
  %x = bitcast i16 %a to <16 x i1>
  %y = bitcast i16 %b to <16 x i1>
  %z = bitcast i16 %c to <16 x i1>
  %chosen = select <16 x i1> %x, <16 x i1> %y, <16 x i1> %z
  %bits = bitcast <16 x i1> %chosen to i16
  ret i16 %bits
}

; CHECK-LABEL: one_in_lanes:
; CHECK: bsl
define i16 @one_in_lanes(<16 x i8> %a, <16 x i8> %d, i16 %b, i16 %c) {
  %y = bitcast i16 %b to <16 x i1>
  %z = bitcast i16 %c to <16 x i1>
  %x = icmp ult <16 x i8> %a, %d
  %chosen = select <16 x i1> %x, <16 x i1> %y, <16 x i1> %z
  %bits = bitcast <16 x i1> %chosen to i16
  ret i16 %bits
}

; CHECK-LABEL: shuffled:
; CHECK: tbl
define i16 @shuffled(i16 %a, i16 %b) {
  %x = bitcast i16 %a to <16 x i1>
  %y = bitcast i16 %b to <16 x i1>
  %mixed = shufflevector <16 x i1> %x, <16 x i1> %y, <16 x i32> <i32 3, i32 17, i32 30, i32 1, i32 9, i32 9, i32 22, i32 0,
    i32 31, i32 4, i32 15, i32 16, i32 2, i32 28, i32 7, i32 19>
  %bits = bitcast <16 x i1> %mixed to i16
  ret i16 %bits
}
