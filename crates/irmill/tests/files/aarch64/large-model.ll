; Far variables are found through the global offset table. Only x86-64 has sections for them.
; RUN: irmill llc -O2 -code-model=large %s -o - | FileCheck %s --implicit-check-not=.lbss

target triple = "aarch64-unknown-linux-gnu"

@table = dso_local global [1000 x i64] zeroinitializer

; CHECK: adrp x0, :got:table
; CHECK: .bss
define ptr @address() {
  ret ptr @table
}
