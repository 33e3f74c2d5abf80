; A debug record does not keep a jump to the next block.
; RUN: irmill llc -O0 %s -o - | FileCheck %s --implicit-check-not=jmp
; CHECK: ret
define void @f(ptr %p) !dbg !3 {
  store volatile i32 1, ptr %p, !dbg !5
  br label %next, !dbg !5
next:
    #dbg_label(!4, !5)
  store volatile i32 2, ptr %p, !dbg !5
  ret void, !dbg !5
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILabel(scope: !3, name: "next", file: !1, line: 2)
!5 = !DILocation(line: 2, scope: !3)
