; LLVM's vectorizer finds the lane at which a search ends with these intrinsics.
; RUN: irmill run --interpret %s | FileCheck %s
; RUN: irmill run %s | FileCheck %s
; RUN: irmill run -O2 %s | FileCheck %s
; RUN: irmill run -O2 -mcpu=native %s | FileCheck %s

@format = constant [12 x i8] c"%ld %d %d.\0A\00"
declare i32 @printf(ptr, ...)

define void @find(<8 x i32> %lanes, i32 %wanted) noinline {
  %one = insertelement <8 x i32> poison, i32 %wanted, i32 0
  %all = shufflevector <8 x i32> %one, <8 x i32> poison, <8 x i32> zeroinitializer
  %hits = icmp eq <8 x i32> %lanes, %all
  %first = call i64 @llvm.experimental.cttz.elts(<8 x i1> %hits, i1 false)
  %difference = sub <8 x i32> %lanes, %all
  %other = call i32 @llvm.experimental.cttz.elts(<8 x i32> %difference, i1 true)
  %places = call <8 x i32> @llvm.stepvector()
  %last = call i32 @llvm.experimental.vector.extract.last.active(<8 x i32> %places, <8 x i1> %hits, i32 -1)
  call i32 (ptr, ...) @printf(ptr @format, i64 %first, i32 %other, i32 %last)
  ret void
}

; CHECK: 2 0 6.
; CHECK: 0 2 7.
; CHECK: 8 0 -1.
define i32 @main() {
  call void @find(<8 x i32> <i32 4, i32 4, i32 9, i32 4, i32 9, i32 4, i32 9, i32 4>, i32 9)
  call void @find(<8 x i32> <i32 4, i32 4, i32 9, i32 4, i32 9, i32 4, i32 9, i32 4>, i32 4)
  call void @find(<8 x i32> <i32 4, i32 4, i32 9, i32 4, i32 9, i32 4, i32 9, i32 4>, i32 5)
  ret i32 0
}
