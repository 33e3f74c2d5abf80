; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill build %s -o %t && exits 7 %t
; RUN: grep -qa outer %t && grep -qa '/lib/twice.h' %t

; CHECK:      .file 1 "/src/main.c"
; CHECK:      .file 2 "/lib/twice.h"
; CHECK:      main:
; CHECK:      .loc 1 4 0 is_stmt 1
; CHECK:      .loc 2 21 9 prologue_end is_stmt 1
; CHECK:      .loc 1 6 3 is_stmt 1
; CHECK:      .loc 1 6 12 is_stmt 0

@cell = global i32 0

define i32 @main() !dbg !4 {
  store volatile i32 3, ptr @cell, !dbg !7
  store volatile i32 4, ptr @cell, !dbg !9
  ret i32 7, !dbg !10
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "main.c", directory: "/src")
!3 = !DIFile(filename: "twice.h", directory: "/lib")
!4 = distinct !DISubprogram(name: "main", scope: !2, file: !2, line: 3, scopeLine: 4, type: !6, spFlags: DISPFlagDefinition, unit: !1)
!5 = distinct !DISubprogram(name: "twice", scope: !11, file: !3, line: 20, type: !6, spFlags: DISPFlagDefinition, unit: !1)
!6 = !DISubroutineType(types: !{})
!7 = !DILocation(line: 21, column: 9, scope: !5, inlinedAt: !8)
!8 = distinct !DILocation(line: 5, column: 3, scope: !4)
!9 = !DILocation(line: 6, column: 3, scope: !4)
!10 = !DILocation(line: 6, column: 12, scope: !4)
!11 = !DINamespace(name: "outer", scope: null)
