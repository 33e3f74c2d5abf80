; What a Fortran front end says of an allocatable array, a string of assumed length and a module.
; An array's descriptor has its address, its lower bound and its extent.
@numbers = global [3 x i32] [i32 10, i32 20, i32 30]
@letters = global [7 x i8] c"hello, "
@steps = global i32 12, !dbg !30

define i32 @main() !dbg !5 {
  %row = alloca { ptr, i64, i64 }
  %unused = alloca { ptr, i64, i64 }
  %length = alloca i64
  %word = alloca ptr
    #dbg_declare(ptr %row, !10, !DIExpression(), !7)
    #dbg_declare(ptr %unused, !11, !DIExpression(), !7)
    #dbg_declare(ptr %length, !20, !DIExpression(), !7)
    #dbg_declare(ptr %word, !21, !DIExpression(DW_OP_deref), !7)
  store { ptr, i64, i64 } { ptr @numbers, i64 -1, i64 3 }, ptr %row, !dbg !7
  store { ptr, i64, i64 } zeroinitializer, ptr %unused, !dbg !7
  store i64 5, ptr %length, !dbg !7
  store ptr @letters, ptr %word, !dbg !7
  ret i32 0, !dbg !8
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_Fortran95, file: !1, emissionKind: FullDebug, globals: !{!30})
!1 = !DIFile(filename: "bounds.f90", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 7, !"Dwarf Version", i32 5}
!4 = !DIBasicType(name: "integer", size: 32, encoding: DW_ATE_signed)
!5 = distinct !DISubprogram(name: "bounds", linkageName: "main", file: !1, line: 5, type: !6, spFlags: DISPFlagDefinition | DISPFlagMainSubprogram, unit: !0, retainedNodes: !{!33})
!6 = !DISubroutineType(cc: DW_CC_program, types: !{null})
!7 = !DILocation(line: 8, scope: !5)
!8 = !DILocation(line: 9, scope: !5)
!10 = !DILocalVariable(name: "row", scope: !5, file: !1, line: 6, type: !12)
!11 = !DILocalVariable(name: "unused", scope: !5, file: !1, line: 6, type: !12)
!12 = !DICompositeType(tag: DW_TAG_array_type, baseType: !4, elements: !{!13}, dataLocation: !DIExpression(DW_OP_push_object_address, DW_OP_deref), allocated: !DIExpression(DW_OP_push_object_address, DW_OP_deref, DW_OP_lit0, DW_OP_ne))
!13 = !DISubrange(count: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 16, DW_OP_deref), lowerBound: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 8, DW_OP_deref))
!20 = !DILocalVariable(name: "length", scope: !5, type: !23, flags: DIFlagArtificial)
!21 = !DILocalVariable(name: "word", scope: !5, file: !1, line: 7, type: !22)
!22 = !DIStringType(name: "character(*)", stringLength: !20)
!23 = !DIBasicType(name: "integer(8)", size: 64, encoding: DW_ATE_signed)
!30 = !DIGlobalVariableExpression(var: !31, expr: !DIExpression())
!31 = distinct !DIGlobalVariable(name: "steps", scope: !32, file: !1, line: 2, type: !4, isLocal: false, isDefinition: true)
!32 = !DIModule(scope: !0, name: "physics", file: !1, line: 1)
!33 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !5, entity: !32, file: !1, line: 5)
