; RUN: irmill opt -passes=instcombine --verify-each %s | FileCheck %s
; CHECK: call i32 @llvm.smin.i32(

define i32 @f(i32 %a, i32 %b) {
  %less = icmp slt i32 %a, %b
  %x = select i1 %less, i32 %a, i32 %b
  ret i32 %x
}
