; A union of a vector and an array stays a vector.
; RUN: irmill opt -passes=sroa --verify-each %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK-NOT: alloca
; CHECK: insertelement <4 x i32> %v, i32 %x, i{{32|64}} 2
; CHECK-NOT: insertelement
define <4 x i32> @set_lane(<4 x i32> %v, i32 %x) {
  %union = alloca [4 x i32], align 16
  store <4 x i32> %v, ptr %union
  %lane = getelementptr i32, ptr %union, i64 2
  store i32 %x, ptr %lane
  %all = load <4 x i32>, ptr %union
  ret <4 x i32> %all
}
