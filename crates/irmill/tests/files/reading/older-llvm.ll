; RUN: irmill opt --llvm-version=15 %s | FileCheck %s
; RUN: irmill opt --llvm-version=19 %s | FileCheck %s --check-prefix=NINETEEN
; RUN: echo 'define void @f(ptr %%p) { atomicrmw usub_sat ptr %%p, i32 1 monotonic ret void }' > new.ll
; RUN: not irmill opt --llvm-version=19 new.ll 2>&1 | FileCheck %s --check-prefix=REFUSED
; RUN: exits 2 irmill opt --llvm-version=14 %s
; RUN: not irmill opt --llvm-version=15 %s -o out.bc 2>&1 | FileCheck %s --check-prefix=BITCODE

; REFUSED: new.ll:1:26: error: `atomicrmw usub_sat` needs LLVM 20
; BITCODE: cannot write bitcode for LLVM

target datalayout = "e-i64:64-i128:128"
target triple = "x86_64-unknown-linux-gnu"

; CHECK: target datalayout = "e-i64:64"
; CHECK: %wide.padded = type { i8, [15 x i8], i128 }
%wide = type { i8, i128 }

; CHECK: @g = global %wide.padded { i8 1, [15 x i8] zeroinitializer, i128 2 }, align 16
; NINETEEN: @g = global %wide { i8 1, i128 2 }
@g = global %wide { i8 1, i128 2 }
; CHECK: @ones = global <2 x i8> <i8 1, i8 1>
@ones = global <2 x i8> splat (i8 1)

; CHECK: define i8 @f(ptr nocapture %p, i8 %a) #0
define i8 @f(ptr captures(none) %p, i8 range(i8 0, 9) %a) memory(argmem: read) {
; CHECK-NEXT: getelementptr inbounds %wide.padded, ptr %p, i64 0, i32 2
; NINETEEN: getelementptr inbounds nuw %wide, ptr %p, i64 0, i32 1
  %field = getelementptr inbounds nuw %wide, ptr %p, i64 0, i32 1
; CHECK-NEXT: load i8, ptr %p, align 16
; CHECK: [[SECOND:%.*]] = getelementptr i8, ptr %p, i64 16
; CHECK-NEXT: load i128, ptr [[SECOND]], align 16
  %whole = load %wide, ptr %p
; CHECK: %odd = or i8 %a, 1
  %odd = or disjoint i8 %a, 1
; CHECK-NEXT: icmp sgt i8 %a, %odd
; CHECK: %order = sub i8
; NINETEEN: %order = call i8 @llvm.scmp.i8.i8(
  %order = call i8 @llvm.scmp.i8.i8(i8 %a, i8 %odd)
  ret i8 %order
}

; CHECK: attributes #0 = { argmemonly readonly }
