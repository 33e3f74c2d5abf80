; RUN: irmill llc %s -o - | FileCheck %s --check-prefix=LISTING
; RUN: irmill llc -filetype=obj %s -o %t.o && readelf --debug-dump=frames %t.o | FileCheck %s
; LISTING: .cfi_signal_frame
; CHECK-DAG: Augmentation: "zRS"
; CHECK-DAG: Augmentation: "zR"

module asm "switch_stacks: .cfi_startproc; .cfi_signal_frame; ret; .cfi_endproc"

define void @ordinary() {
  ret void
}
