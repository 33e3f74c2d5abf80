; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

; CHECK: brk #0
; CHECK: str {{x[0-9]+|xzr}}, [x
define void @zeros(ptr %place) {
  call void asm sideeffect "brk #${0:c}", "ri"(i64 0)
  call void asm sideeffect "str $0, [$1]", "rZ,r"(i64 0, ptr %place)
  ret void
}
