; Metadata may have cycles and nodes of unexpected kinds. Debug info never stops a compilation, and
; is the same on any number of threads.
; RUN: irmill build %s -o %t && exits 3 %t
; RUN: irmill build -O2 %s -o %t && exits 3 %t
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; RUN: irmill build -c -j1 %s -o %t.1 && irmill build -c -j4 %s -o %t.4 && cmp %t.1 %t.4
; RUN: exits 3 irmill run %s

; CHECK: .section .debug_info
; CHECK: .quad counter@DTPOFF
; CHECK: .section .debug_str,"MS"

@counter = thread_local global i32 0, !dbg !20
@elsewhere = external global i32

define i32 @main(i32 %count) !dbg !3 {
  %x = alloca i64
    #dbg_declare(ptr %x, !10, !DIExpression(), !6)
    #dbg_value(ptr @elsewhere, !11, !DIExpression(), !6)
    #dbg_value(!DIArgList(), !11, !DIExpression(DW_OP_constu, 1, DW_OP_stack_value), !6)
    #dbg_value(!DIArgList(i32 %count), !11, !DIExpression(DW_OP_LLVM_arg, 7, DW_OP_stack_value), !6)
    #dbg_value(i32 %count, !11, !DIExpression(DW_OP_LLVM_convert, 0, DW_ATE_signed, DW_OP_stack_value), !6)
    #dbg_value(<vscale x 2 x i32> zeroinitializer, !11, !DIExpression(), !6)
    #dbg_value(i32 %later, !11, !DIExpression(DW_OP_LLVM_fragment, 3, 5), !6)
  store volatile i64 1, ptr %x, !dbg !6
  %later = add i32 %count, 2, !dbg !6
  ret i32 %later, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!20})
!1 = !DIFile(filename: "", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "main", scope: !12, file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocation(line: 1, scope: !3)
!10 = !DILocalVariable(name: "x", scope: !3, type: !12)
!11 = !DILocalVariable(name: "y", scope: !3, type: !15)
!12 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "a\00b", scope: !13, size: 64, elements: !{!14, !13, !1})
!13 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "inner", scope: !12)
!14 = distinct !DICompositeType(tag: DW_TAG_variant_part, elements: !{!14, !14})
!15 = distinct !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !15, size: 64)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "counter", scope: !0, type: !15, isDefinition: true)
