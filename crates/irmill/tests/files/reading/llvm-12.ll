; RUN: irmill opt --llvm-version=22 %s | FileCheck %s
; RUN: irmill opt %s | FileCheck %s --check-prefix=SIZED

@g = global i32 0

; CHECK: declare void @reads(ptr captures(none)) #[[READS:[0-9]+]]
declare void @reads(i32* nocapture) argmemonly readonly
declare void @llvm.lifetime.start.p0i8(i64, i8*)
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare <2 x i32> @llvm.masked.load.v2i32.p0v2i32(<2 x i32>*, i32, <2 x i1>, <2 x i32>)
declare i32 @llvm.experimental.vector.reduce.add.v2i32(<2 x i32>)

; From LLVM 3.7 on, this is the type of the result and not of the callee.
; CHECK-LABEL: @returns_a_function(
; CHECK-NEXT: %f = call ptr %get(ptr %text)
define void @returns_a_function(i32 (i8*, ...)* (i8*)* %get, i8* %text) {
  %f = call i32 (i8*, ...)* %get(i8* %text)
  ret void
}

; CHECK-LABEL: @intrinsics(
; CHECK: call void @llvm.lifetime.start.p0(ptr %slot)
; SIZED: call void @llvm.lifetime.start.p0(i64 -1, ptr %slot)
; CHECK-NEXT: call <2 x i32> @llvm.masked.load.v2i32.p0(ptr align 8 %slot, <2 x i1> %mask, <2 x i32> undef)
; CHECK-NEXT: call i32 @llvm.vector.reduce.add.v2i32(
; CHECK-NEXT: #dbg_value(i32 %sum,
define i32 @intrinsics(<2 x i1> %mask) !dbg !3 {
  %slot = alloca <2 x i32>
  %bytes = bitcast <2 x i32>* %slot to i8*
  call void @llvm.lifetime.start.p0i8(i64 8, i8* %bytes)
  %lanes = call <2 x i32> @llvm.masked.load.v2i32.p0v2i32(<2 x i32>* %slot, i32 8, <2 x i1> %mask, <2 x i32> undef)
  %sum = call i32 @llvm.experimental.vector.reduce.add.v2i32(<2 x i32> %lanes)
  call void @llvm.dbg.value(metadata i32 %sum, metadata !4, metadata !DIExpression()), !dbg !DILocation(scope: !3)
  ret i32 %sum
}

; A division runs only on the edge that uses it.
; CHECK-LABEL: @edge(
; CHECK: br i1 %taken, label %phi.constexpr, label %other
; CHECK: phi.constexpr:
; CHECK-NEXT: %constexpr = sdiv i64 1, ptrtoint (ptr @g to i64)
; CHECK: phi i64 [ %constexpr, %phi.constexpr ], [ 0, %other ]
define i64 @edge(i32* %p) {
entry:
  %flag = load i32, i32* %p
  %taken = trunc i32 %flag to i1
  br i1 %taken, label %join, label %other
other:
  br label %join
join:
  %value = phi i64 [ sdiv (i64 1, i64 ptrtoint (i32* @g to i64)), %entry ], [ 0, %other ]
  ret i64 %value
}

; CHECK: attributes #[[READS]] = { memory(argmem: read) }
; CHECK: !DISubprogram({{.*}}retainedNodes:

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, gnuPubnames: true)
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = distinct !DISubprogram(name: "intrinsics", unit: !1, variables: !{!4})
!4 = !DILocalVariable(name: "sum", scope: !3)
