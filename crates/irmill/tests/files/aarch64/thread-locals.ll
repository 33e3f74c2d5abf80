; RUN: irmill llc -O0 -relocation-model=pic %s -o - | FileCheck %s
; RUN: irmill llc -O2 -relocation-model=pic %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

@anywhere = external thread_local global i32
@here = thread_local(localexec) global i32 0

; The linker rewrites these four as a whole.
; CHECK-LABEL: by_descriptor:
; CHECK: adrp x0, :tlsdesc:anywhere
; CHECK-NEXT: ldr [[RESOLVER:x[0-9]+]], [x0, #:tlsdesc_lo12:anywhere]
; CHECK-NEXT: add x0, x0, #:tlsdesc_lo12:anywhere
; CHECK-NEXT: .tlsdesccall anywhere
; CHECK-NEXT: blr [[RESOLVER]]
define ptr @by_descriptor() {
  %address = call ptr @llvm.threadlocal.address.p0(ptr @anywhere)
  ret ptr %address
}

; CHECK-LABEL: by_offset:
; CHECK: :tprel_hi12:here
; CHECK-NEXT: :tprel_lo12_nc:here
define ptr @by_offset() {
  %address = call ptr @llvm.threadlocal.address.p0(ptr @here)
  ret ptr %address
}
