; RUN: irmill opt %s | FileCheck %s --check-prefixes=CHECK,\
; RUN:SSE2
; CHECK-NOT foo
; CHECK-NXET: foo
; CHEKC: foo
; SSE3-LABEL: foo
; SSE3: foo
  ret void ; CHECK : foo
; CHECK-COUNT: foo
; TODO: none of the lines from here on is a slip.
; SSE2 has no such instruction.
; Check: this is prose.
; COM: CHEKC: foo
; SSE2-DAG{LITERAL}: CHEKC: foo
BB1: ret void
