; Each atomic gets the best instruction that x86 has for it.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s

; CHECK-LABEL: unused:
; CHECK: lock {{addl \$1,|incl}} (%rdi)
; CHECK-NEXT: lock orq %rsi, (%rdi)
; CHECK-NEXT: lock andb $3, (%rdi)
; CHECK-NOT: cmpxchg
define void @unused(ptr %p, i64 %v) {
  atomicrmw add ptr %p, i32 1 seq_cst
  atomicrmw or ptr %p, i64 %v seq_cst
  atomicrmw and ptr %p, i8 3 monotonic
  fence acquire
  ret void
}

; CHECK-LABEL: used:
; CHECK: negl
; CHECK-NEXT: lock xaddl
; CHECK-NEXT: xchgl
; CHECK: lock cmpxchgl
; CHECK-NEXT: jne
define i32 @used(ptr %p, i32 %v) {
  %a = atomicrmw sub ptr %p, i32 %v seq_cst
  %b = atomicrmw xchg ptr %p, i32 %a seq_cst
  %c = atomicrmw xor ptr %p, i32 %b seq_cst
  ret i32 %c
}

; CHECK-LABEL: wide:
; CHECK: lock cmpxchg16b
define void @wide(ptr %p) "target-features"="+cx16" {
  cmpxchg ptr %p, i128 0, i128 1 seq_cst seq_cst
  ret void
}

; CHECK-LABEL: library:
; CHECK: __atomic_compare_exchange
; CHECK: __atomic_load
define i32 @library(ptr %p) {
  cmpxchg ptr %p, i128 0, i128 1 seq_cst seq_cst
  %misaligned = load atomic i32, ptr %p seq_cst, align 2
  ret i32 %misaligned
}
