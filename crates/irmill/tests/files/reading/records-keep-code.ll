; Debug records in bitcode do not change the order of phis, and so of registers.
; RUN: irmill as %s -o with.bc && irmill opt -passes=strip-debug %s -o without.bc
; RUN: for x in with without; do irmill llc $x.bc -o - | grep -E "^\s+[a-z]" >$x.s; done
; RUN: grep -q imul with.s && cmp with.s without.s

target triple = "x86_64-unknown-linux-gnu"
declare void @ev()
define i64 @f(i64 %x, i64 %y) !dbg !3 {
entry:
  br label %loop
loop:
  %a = phi i64 [ 5, %entry ], [ %a1, %loop ]
  %b = phi i64 [ 9, %entry ], [ %b1, %loop ]
    #dbg_value(i64 %b, !5, !DIExpression(), !7)
    #dbg_value(i64 %a, !5, !DIExpression(), !7)
  call void @ev(), !dbg !7
  %a1 = mul i64 %a, %x
  %b1 = add i64 %b, -1
  %c = icmp eq i64 %b1, 0
  br i1 %c, label %out, label %loop
out:
  ret i64 %a1
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "v", scope: !3, file: !1, type: !6)
!6 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!7 = !DILocation(line: 1, scope: !3)
