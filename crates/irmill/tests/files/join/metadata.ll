; Equal nodes and types with one identifier are merged. Distinct nodes are not, and cycles survive.
; RUN: sed 's/first/second/g' %s > second.ll
; RUN: irmill link -S %s second.ll 2>&1 | FileCheck %s --implicit-check-not=warning \
; RUN:   --implicit-check-not=DICompositeType --implicit-check-not=DIFile

; CHECK: define void @first({{.*}} !dbg [[FIRST:![0-9]+]]
; CHECK: store {{.*}} !tbaa [[TAG:![0-9]+]]
; CHECK: define void @second({{.*}} !dbg [[SECOND:![0-9]+]]
; CHECK: store {{.*}} !tbaa [[TAG]]
; CHECK: !llvm.dbg.cu = !{!0, !2}
; CHECK: !DIFile(
; CHECK: [[FIRST]] = distinct !DISubprogram(name: "first"
; CHECK: [[LIST:![0-9]+]] = distinct !DICompositeType(
; CHECK: baseType: [[LIST]]
; CHECK: [[SECOND]] = distinct !DISubprogram(name: "second"

define void @first(ptr %list) !dbg !3 {
    #dbg_value(ptr %list, !5, !DIExpression(), !DILocation(line: 1, scope: !3))
  store ptr null, ptr %list, !dbg !DILocation(line: 2, scope: !3), !tbaa !8, !cycle !10
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "list.h", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "first", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "list", scope: !3, type: !6)
!6 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "List", elements: !{!7}, identifier: "_ZTS4List")
!7 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !6, baseType: !6)
!8 = !{!9, !9, i64 0}
!9 = !{!"pointer", !{!"root"}, i64 0}
!10 = !{!11}
!11 = !{!10, ptr @first}
