; The register that an i128 skips must not hide that the call fills x20, which our caller keeps.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

declare void @callee(i32, i128, ptr swiftself)

; CHECK: {{st[rp] .*}}x20
; CHECK: bl callee
; CHECK: {{ld[rp] .*}}x20
define void @caller() {
  call void @callee(i32 1, i128 2, ptr swiftself null)
  ret void
}
