; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

declare void @llvm.eh.unwind.init()
declare void @llvm.pseudoprobe(i64, i64, i32, i64)

; A conservative collector finds on the stack what its callers keep in registers.
; CHECK-LABEL: all_saved:
; CHECK: stp x19, x20
; CHECK: stp x27, x28
; CHECK: stp d14, d15
define void @all_saved() {
  call void @llvm.eh.unwind.init()
  call void @llvm.pseudoprobe(i64 1, i64 1, i32 0, i64 -1)
  ret void
}
