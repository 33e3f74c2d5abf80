; A small memcpy becomes one integer load. Poison in some of its bytes must not reach the others.
; RUN: irmill opt -O2 %s | FileCheck %s

define internal void @copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
  ret void
}

; CHECK-LABEL: @from_slot(
; CHECK-NEXT: ret i32 5
define i32 @from_slot() {
  %from = alloca [2 x i32]
  %to = alloca [2 x i32]
  store i32 5, ptr %from
  %second = getelementptr i32, ptr %from, i64 1
  store i32 poison, ptr %second
  call void @copy(ptr %to, ptr %from)
  %first = load i32, ptr %to
  ret i32 %first
}

@pair = private constant [2 x i32] [i32 5, i32 poison]

; CHECK-LABEL: @from_constant(
; CHECK-NEXT: ret i32 5
define i32 @from_constant() {
  %to = alloca [2 x i32]
  call void @copy(ptr %to, ptr @pair)
  %first = load i32, ptr %to
  ret i32 %first
}

; CHECK-LABEL: @from_vector(
; CHECK-NEXT: ret i32 5
define i32 @from_vector() {
  %from = alloca [2 x i32]
  %to = alloca [2 x i32]
  store <2 x i32> <i32 5, i32 poison>, ptr %from
  call void @copy(ptr %to, ptr %from)
  %first = load i32, ptr %to
  ret i32 %first
}

; CHECK-LABEL: @from_lanes(
; CHECK: freeze <2 x i32>
define i32 @from_lanes(i32 %x, ptr %from) {
  %to = alloca [2 x i32]
  %lanes = insertelement <2 x i32> poison, i32 %x, i64 0
  store <2 x i32> %lanes, ptr %from
  call void @copy(ptr %to, ptr %from)
  %first = load i32, ptr %to
  ret i32 %first
}
