; A counter that passes have made is named after its source variable.
; RUN: irmill opt -O2 --remarks -disable-output %s 2>&1 | FileCheck %s
; CHECK: sum.c:3:5: remark: {{.*}} cannot show that %row < %len

declare void @abort() noreturn cold
declare i1 @more(i64)

define void @f(i64 %0) !dbg !3 {
  %2 = alloca i64
    #dbg_value(i64 %0, !DILocalVariable(name: "len", scope: !3, type: !4), !DIExpression(), !5)
    #dbg_declare(ptr %2, !DILocalVariable(name: "row", scope: !3, type: !4), !DIExpression(), !5)
  store i64 0, ptr %2
  br label %3
3:
  %4 = load i64, ptr %2
  %5 = call i1 @more(i64 %4)
  br i1 %5, label %6, label %11
6:
  %7 = icmp ult i64 %4, %0, !dbg !5
  br i1 %7, label %8, label %10, !dbg !5
8:
  %9 = add i64 %4, 2
  store i64 %9, ptr %2
  br label %3
10:
  call void @abort(), !dbg !5
  unreachable
11:
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "sum.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !1)
!4 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!5 = !DILocation(line: 3, column: 5, scope: !3)
