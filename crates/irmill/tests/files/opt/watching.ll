; RUN: irmill opt -passes=sroa,instcombine --print-after=sroa --disable-output %s 2>&1 | FileCheck %s --check-prefix=AFTER
; AFTER: IR Dump After sroa on @f
; AFTER-NOT: alloca
; AFTER: add i32 %x, 0
; AFTER-NOT: IR Dump

; RUN: irmill opt -passes=sroa,instcombine --opt-bisect-limit=1 %s 2>&1 | FileCheck %s --check-prefix=BISECT
; BISECT: running pass (1) sroa on @f
; BISECT: NOT running pass (2) instcombine on @f
; BISECT: add i32 %x, 0

; RUN: not irmill opt -passes=instcombin %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; UNKNOWN: unknown pass 'instcombin'; did you mean 'instcombine'?

define i32 @f(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %y = load i32, ptr %slot
  %z = add i32 %y, 0
  ret i32 %z
}
