; A volatile fill may stop the program, as a volatile store may.
; RUN: irmill opt -passes=simplifycfg %s | FileCheck %s
; CHECK: call void @llvm.memset
; CHECK-NEXT: unreachable
define void @power_off(ptr %device) {
  call void @llvm.memset(ptr %device, i8 1, i64 8, i1 true)
  unreachable
}
