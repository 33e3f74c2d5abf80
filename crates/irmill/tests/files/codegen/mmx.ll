; Clang does MMX arithmetic in SSE registers, but keeps `_mm_empty`.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; CHECK: emms

declare void @llvm.x86.mmx.emms()

define void @empty() {
  call void @llvm.x86.mmx.emms()
  ret void
}
