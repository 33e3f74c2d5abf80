%Pair = type { i32, ptr }

@ring = internal global %Pair { i32 1, ptr getelementptr (i8, ptr @ring, i64 8) }

declare i32 @personality(...)

define <4 x i32> @f(<4 x i32> %v, i32 %x) personality ptr @personality !dbg !3 {
entry:
  %swapped = call i32 asm "bswap $0", "=r,0"(i32 %x), !dbg !5
  %mixed = shufflevector <4 x i32> %v, <4 x i32> zeroinitializer, <4 x i32> <i32 3, i32 poison, i32 4, i32 0>
  %old = atomicrmw add ptr @ring, i32 %swapped acquire, align 4
  %called = invoke <4 x i32> @f(<4 x i32> %mixed, i32 %old) to label %done unwind label %pad, !dbg !5
pad:
  %exception = landingpad { ptr, i32 } cleanup
  br label %done
done:
  %result = phi <4 x i32> [ %called, %entry ], [ %v, %pad ]
  ret <4 x i32> %result, !dbg !5
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = distinct !DISubprogram(name: "f", file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, scope: !3)
