; Every path keeps each of its records, or one that says that the variable is unknown.
; RUN: irmill opt -passes=adce %s | FileCheck %s --check-prefix=DEAD
; RUN: irmill opt -passes=simplifycfg %s | FileCheck %s --check-prefix=CFG
; RUN: irmill opt -passes=loop-rotate %s | FileCheck %s --check-prefix=ROTATE
; RUN: irmill opt -passes=loop-rotate,simplifycfg,loop-deletion %s | FileCheck %s --check-prefix=DELETE
; RUN: irmill opt -passes=dse %s | FileCheck %s --check-prefix=DSE
; RUN: irmill opt -passes=sroa %s | FileCheck %s --check-prefix=SROA
; RUN: irmill opt -passes=inline %s | FileCheck %s --check-prefix=INLINE
; RUN: irmill opt -passes=switch-to-lookup %s | FileCheck %s --check-prefix=TABLE
; RUN: irmill opt -passes=merge-stores %s | FileCheck %s --check-prefix=MERGE
; RUN: irmill opt -passes=globalopt %s | FileCheck %s --check-prefix=UNREAD
; RUN: irmill opt -passes=licm %s | FileCheck %s --check-prefix=HOIST

; It loses the store of a constant, so its memory is out of date.
; UNREAD: @last = internal global ptr null{{$}}
@last = internal global ptr null, !dbg !5

declare void @use(ptr)

; DEAD-LABEL: @salvaged(
; DEAD-NEXT: #dbg_value(i32 %a, {{.*}}(DW_OP_LLVM_convert, 32, DW_ATE_signed, DW_OP_LLVM_convert, 64, DW_ATE_signed, DW_OP_plus_uconst, 7, DW_OP_stack_value)
; DEAD-NEXT: #dbg_value(!DIArgList(i32 %a, i32 %b), {{.*}}(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_mul, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 32)
; DEAD-NEXT: #dbg_value(i1 poison, {{.*}}(DW_OP_LLVM_fragment, 32, 32)
; DEAD-NEXT: ret
define void @salvaged(i32 %a, i32 %b, ptr %p) !dbg !10 {
  %wide = sext i32 %a to i64
  %sum = add i64 %wide, 7
    #dbg_value(i64 %sum, !11, !DIExpression(), !12)
  %product = mul i32 %a, %b
    #dbg_value(i32 %product, !11, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !12)
  %loaded = load i32, ptr %p
    #dbg_value(i32 %loaded, !11, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !12)
  ret void
}

; CFG-LABEL: @skipped(
; CFG: #dbg_value(i1 poison
; CFG: call void @use
define void @skipped(i1 %c) !dbg !20 {
    #dbg_value(i64 1, !21, !DIExpression(), !22)
  br i1 %c, label %arm, label %join
arm:
    #dbg_value(i64 2, !21, !DIExpression(), !22)
  br label %join
join:
  call void @use(ptr null)
  ret void
}

; ROTATE-LABEL: @looping(
; ROTATE: #dbg_value(i64 %i,
; ROTATE-NEXT: icmp slt i64 %i, 9
; ROTATE: [[COPY:%[^ ]+]] = phi i64 [ %next
; ROTATE-NEXT: #dbg_value(i64 [[COPY]],
; DELETE-LABEL: @looping(
; DELETE: #dbg_value(i1 poison
; DELETE-NOT: phi
; DELETE: ret void
define void @looping() !dbg !30 {
entry:
  br label %header
header:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
    #dbg_value(i64 %i, !31, !DIExpression(), !32)
  %more = icmp slt i64 %i, 9
  br i1 %more, label %latch, label %exit
latch:
  %next = add nsw i64 %i, 1
  br label %header
exit:
  ret void
}

; DSE-LABEL: @overwritten(
; DSE: #dbg_value(i1 poison, {{.*}}(DW_OP_LLVM_fragment, 0, 32)
; DSE-NEXT: store i32 2
; DSE-NEXT: #dbg_value(ptr %x, {{.*}}(DW_OP_deref, DW_OP_LLVM_fragment, 0, 32)
define void @overwritten() !dbg !40 {
  %x = alloca i64
    #dbg_declare(ptr %x, !41, !DIExpression(), !42)
  store i32 1, ptr %x
  store i32 2, ptr %x
  call void @use(ptr %x)
  ret void
}

; A part that nothing reads gets no slot, and a variable behind a pointer keeps its place.
; SROA-LABEL: @unread(
; SROA-DAG: #dbg_value(i32 %a, {{.*}}(DW_OP_LLVM_fragment, 32, 32)
; SROA-DAG: #dbg_value(ptr %p, {{.*}}(DW_OP_deref)
; SROA: ret
define void @unread(i32 %a, ptr %p) !dbg !50 {
  %x = alloca i64
  %pointer = alloca ptr
    #dbg_declare(ptr %x, !51, !DIExpression(), !52)
    #dbg_declare(ptr %pointer, !53, !DIExpression(DW_OP_deref), !52)
  %high = getelementptr i8, ptr %x, i64 4
  store i32 %a, ptr %high
  store ptr %p, ptr %pointer
  ret void
}

define internal void @tracked(i64 %a) !dbg !60 {
  %x = alloca i64, !DIAssignID !63
    #dbg_assign(i1 poison, !61, !DIExpression(), !63, ptr %x, !DIExpression(), !62)
  %other = alloca i64
    #dbg_assign(i64 %a, !61, !DIExpression(), !64, ptr %x, !DIExpression(), !62)
  call void @use(ptr %x), !dbg !62
  call void @use(ptr %other), !dbg !62
  ret void
}

; INLINE-LABEL: @caller(
; INLINE: #dbg_declare(ptr %x,
; INLINE-NEXT: #dbg_value(i64 5,
define void @caller() !dbg !70 {
  call void @tracked(i64 5), !dbg !72
  ret void
}

; TABLE-LABEL: @looked_up(
; TABLE: br i1
; TABLE: #dbg_value(i1 poison
; TABLE-NEXT: mul
define i32 @looked_up(i32 %key) !dbg !80 {
entry:
    #dbg_value(i64 1, !81, !DIExpression(), !82)
  switch i32 %key, label %join [ i32 0, label %zero  i32 1, label %one  i32 2, label %two ]
zero:
  br label %join
one:
    #dbg_value(i64 2, !81, !DIExpression(), !82)
  br label %join
two:
  br label %join
join:
  %result = phi i32 [ 0, %entry ], [ 3, %zero ], [ 6, %one ], [ 9, %two ]
  ret i32 %result
}

; MERGE-LABEL: @delayed(
; MERGE: #dbg_value(i1 poison, {{.*}}(DW_OP_LLVM_fragment, 0, 32)
; MERGE-NEXT: getelementptr
; MERGE: store i64
; MERGE: #dbg_value(ptr %x, {{.*}}(DW_OP_deref, DW_OP_LLVM_fragment, 0, 32)
; MERGE-NEXT: call void @use
define void @delayed(ptr %p) !dbg !90 {
  %x = alloca i64
    #dbg_declare(ptr %x, !91, !DIExpression(), !92)
  store i32 1, ptr %x
  %high = getelementptr i8, ptr %x, i64 4
  store i32 2, ptr %high
  call void @use(ptr %x)
  store ptr %p, ptr @last
  store ptr null, ptr @last
  ret void
}

; HOIST-LABEL: @hoisted(
; HOIST: mul {{.*}} !dbg [[BEFORE:![0-9]+]]
; HOIST-NEXT: br label %loop, !dbg [[BEFORE]]
define void @hoisted(i64 %a, ptr %p) !dbg !100 {
entry:
  br label %loop, !dbg !DILocation(line: 1, scope: !100)
loop:
  %square = mul i64 %a, %a, !dbg !DILocation(line: 2, scope: !100)
  store volatile i64 %square, ptr %p
  br label %loop
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "records.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!5 = !DIGlobalVariableExpression(var: !6, expr: !DIExpression())
!6 = distinct !DIGlobalVariable(name: "last", scope: !0, type: !4, isLocal: true, isDefinition: true)
!10 = distinct !DISubprogram(name: "f1", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocalVariable(name: "x", scope: !10, type: !4)
!12 = !DILocation(line: 1, scope: !10)
!20 = distinct !DISubprogram(name: "f2", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!21 = !DILocalVariable(name: "x", scope: !20, type: !4)
!22 = !DILocation(line: 2, scope: !20)
!30 = distinct !DISubprogram(name: "f3", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!31 = !DILocalVariable(name: "x", scope: !30, type: !4)
!32 = !DILocation(line: 3, scope: !30)
!40 = distinct !DISubprogram(name: "f4", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!41 = !DILocalVariable(name: "x", scope: !40, type: !4)
!42 = !DILocation(line: 4, scope: !40)
!50 = distinct !DISubprogram(name: "f5", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!51 = !DILocalVariable(name: "x", scope: !50, type: !4)
!52 = !DILocation(line: 5, scope: !50)
!53 = !DILocalVariable(name: "far", scope: !50, type: !4)
!60 = distinct !DISubprogram(name: "f6", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!61 = !DILocalVariable(name: "x", scope: !60, type: !4)
!62 = !DILocation(line: 6, scope: !60)
!63 = distinct !DIAssignID()
!64 = distinct !DIAssignID()
!70 = distinct !DISubprogram(name: "f7", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!72 = !DILocation(line: 7, scope: !70)
!80 = distinct !DISubprogram(name: "f8", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!81 = !DILocalVariable(name: "x", scope: !80, type: !4)
!82 = !DILocation(line: 8, scope: !80)
!90 = distinct !DISubprogram(name: "f9", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!91 = !DILocalVariable(name: "x", scope: !90, type: !4)
!92 = !DILocation(line: 9, scope: !90)
!100 = distinct !DISubprogram(name: "f10", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
