; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; RUN: irmill llc -filetype=obj %s -o %t.o && readelf -nSW %t.o | FileCheck %s --check-prefix=NOTES

; NOTES: .note.GNU-stack
; NOTES: IBT, SHSTK

declare void @use(ptr)

; CHECK-LABEL: guarded:
; CHECK: endbr64
; CHECK: %fs:40
; CHECK: __stack_chk_fail
define void @guarded() sspstrong {
  %escapes = alloca i32
  call void @use(ptr %escapes)
  ret void
}

; CHECK-LABEL: no_buffer:
; CHECK-NOT: %fs:40
define void @no_buffer() ssp {
  %escapes = alloca i32
  call void @use(ptr %escapes)
  ret void
}

; CHECK-LABEL: probed:
; CHECK: callq my_probe
define void @probed() "probe-stack"="my_probe" {
  %large = alloca [9000 x i8]
  call void @use(ptr %large)
  ret void
}

; CHECK-LABEL: no_red_zone:
; CHECK: {{subq \$16, %rsp|pushq %rax}}
define void @no_red_zone() noredzone {
  %slot = alloca i32
  store volatile i32 0, ptr %slot
  ret void
}

; CHECK-LABEL: realigned:
; CHECK: andq $-16, %rsp
define void @realigned() "stackrealign" {
  call void @use(ptr null)
  ret void
}

; CHECK-LABEL: bare:
; CHECK-NOT: %rbp
; CHECK: retq
define void @bare() naked {
  call void asm sideeffect "ret", ""()
  unreachable
}

; CHECK-LABEL: no_table:
; CHECK-NOT: jmpq *
define void @no_table(i32 %x) "no-jump-tables"="true" {
  switch i32 %x, label %a [i32 0, label %b  i32 1, label %a  i32 2, label %b  i32 3, label %a  i32 4, label %b]
a:
  ret void
b:
  unreachable
}

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
!1 = !{i32 8, !"cf-protection-return", i32 1}
