; GNU ld turns the page and the load into movz and movk, which works only on one register.
; RUN: irmill llc -O0 -relocation-model=pic %s -o - | FileCheck %s
; RUN: irmill llc -O2 -relocation-model=pic %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

@variable = external thread_local(initialexec) global i32

; CHECK: adrp [[PAGE:x[0-9]+]], :gottprel:variable
; CHECK-NEXT: ldr [[PAGE]], [[[PAGE]], #:gottprel_lo12:variable]
define ptr @address() {
  %address = call ptr @llvm.threadlocal.address.p0(ptr @variable)
  ret ptr %address
}
