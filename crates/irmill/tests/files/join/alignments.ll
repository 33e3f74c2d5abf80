; `as` writes out alignments by the module's own data layout, or else by the default one.
; RUN: irmill as %s -o - | irmill dis | FileCheck %s -DALIGN=4
; RUN: irmill as %s --data-layout=e-i64:64 -o - | irmill dis | FileCheck %s -DALIGN=8

; CHECK: alloca i64, align 8
; CHECK: load i64, ptr %slot, align [[ALIGN]]
; CHECK: store i64 %x, ptr %slot, align [[ALIGN]]
; CHECK: store i64 %x, ptr %slot, align 1
; CHECK: atomicrmw add ptr %slot, i64 1 seq_cst, align 8

target triple = "x86_64-unknown-linux-gnu"

define void @f() {
  %slot = alloca i64
  %x = load i64, ptr %slot
  store i64 %x, ptr %slot
  store i64 %x, ptr %slot, align 1
  %old = atomicrmw add ptr %slot, i64 1 seq_cst
  ret void
}
