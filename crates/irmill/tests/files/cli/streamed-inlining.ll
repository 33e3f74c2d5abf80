; At -O0, `alwaysinline` functions are inlined into bodies that are compiled as they are read.
; RUN: irmill opt %s -o %t.bc
; RUN: irmill build -O0 -c %s -o %t.o --time-passes 2>&1 | FileCheck %s --check-prefix=STREAMED
; RUN: nm -n %t.o | FileCheck %s --implicit-check-not=gone
; RUN: irmill build -O0 -c %t.bc -o %t.o --time-passes 2>&1 | FileCheck %s --check-prefix=STREAMED
; RUN: nm -n %t.o | FileCheck %s --implicit-check-not=gone
; STREAMED: read bodies
; STREAMED-NOT: read and verify

; A call that forces any other function takes the whole module.
; RUN: sed 's/@ordinary() ; forced/@ordinary() alwaysinline/' %s > %t.ll
; RUN: irmill build -O0 -c %t.ll -o %t.o && nm %t.o | FileCheck %s --check-prefix=WHOLE
; RUN: irmill opt %t.ll -o %t.bc
; RUN: irmill build -O0 -c %t.bc -o %t.o && nm %t.o | FileCheck %s --check-prefix=WHOLE
; WHOLE-NOT: ordinary

; The second attempt does not repeat a warning.
; RUN: irmill build -O0 -c %t.ll -o %t.o --mattr=+lse 2>&1 | FileCheck %s --check-prefix=ONCE
; ONCE: no feature
; ONCE-NOT: no feature

target triple = "x86_64-unknown-linux-gnu"

@table = global ptr @in_table

declare void @may_throw()
declare void @clean_up(ptr)
declare i32 @personality(...)

define internal void @gone_inner() alwaysinline "min-legal-vector-width"="128" personality ptr @personality {
  invoke void @may_throw() to label %done unwind label %pad
pad:
  %exception = landingpad {ptr, i32} cleanup
  call void @clean_up(ptr @passed)
  resume {ptr, i32} %exception
done:
  ret void
}

define internal void @gone_outer() alwaysinline "min-legal-vector-width"="128" {
  call void @gone_inner()
  ret void
}

; The caller takes the personality of its callee.
; CHECK: U personality
; CHECK: {{[tT]}} in_table{{$}}
define internal void @in_table() alwaysinline {
  call void @clean_up(ptr @passed_by_kept)
  ret void
}

; CHECK: {{[tT]}} passed{{$}}
define internal void @passed() alwaysinline {
  ret void
}

; CHECK: {{[tT]}} passed_by_kept{{$}}
define internal void @passed_by_kept() alwaysinline {
  ret void
}

; CHECK: {{[tT]}} exported{{$}}
define void @exported() alwaysinline {
  ret void
}

; Assembly may name one that nothing calls.
; CHECK: t never_called{{$}}
define internal void @never_called() alwaysinline {
  ret void
}

define internal void @ordinary() {
  ret void
}

; CHECK: {{[tT]}} caller{{$}}
define void @caller() "min-legal-vector-width"="0" {
  call void @gone_outer()
  call void @ordinary() ; forced
  ret void
}
