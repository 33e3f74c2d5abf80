; RUN: irmill opt -passes=sroa %s | FileCheck %s
; CHECK-NOT: dbg_declare
; CHECK: #dbg_value(i32 %a, !{{[0-9]+}}, !DIExpression(DW_OP_LLVM_fragment, 0, 32)
; CHECK: #dbg_value(i32 %b, !{{[0-9]+}}, !DIExpression(DW_OP_LLVM_fragment, 32, 32)
define i32 @f(i32 %a, i32 %b) !dbg !3 {
  %pair = alloca { i32, i32 }
    #dbg_declare(ptr %pair, !4, !DIExpression(), !6)
  %second = getelementptr i8, ptr %pair, i64 4
  store i32 %a, ptr %pair
  store i32 %b, ptr %second
  %x = load i32, ptr %pair
  %y = load i32, ptr %second
  %sum = add i32 %x, %y
  ret i32 %sum
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "pair.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "pair", scope: !3, type: !5)
!5 = !DICompositeType(tag: DW_TAG_structure_type, name: "pair", size: 64)
!6 = !DILocation(line: 1, scope: !3)
