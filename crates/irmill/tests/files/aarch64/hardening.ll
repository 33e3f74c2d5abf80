; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

declare void @use(ptr)

; CHECK-LABEL: signed:
; CHECK: paciasp
; CHECK: bl use
; CHECK: autiasp
; CHECK: ret
define void @signed() "sign-return-address"="non-leaf" {
  call void @use(ptr null)
  ret void
}

; CHECK-LABEL: landing:
; CHECK: bti c
define void @landing() "branch-target-enforcement" {
  ret void
}

; CHECK-LABEL: guarded:
; CHECK: __stack_chk_guard
; CHECK: bl use
; CHECK: bl __stack_chk_fail
define void @guarded() sspstrong {
  %buffer = alloca [16 x i8]
  call void @use(ptr %buffer)
  ret void
}

; CHECK-LABEL: probed:
; CHECK: sub sp, sp, #1, lsl #12
; CHECK: str xzr, [sp]
; CHECK: sub sp, sp, #1, lsl #12
; CHECK: str xzr, [sp]
; CHECK: bl use
define void @probed() "probe-stack"="inline-asm" {
  %buffer = alloca [8192 x i8]
  call void @use(ptr %buffer)
  ret void
}
