; RUN: irmill opt -passes=check-elimination,simplifycfg --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t
; RUN: irmill opt -passes=constraint-elimination %s | FileCheck --check-prefix=ALL %s
; RUN: irmill opt -O2 --remarks -disable-output %s 2>&1 | FileCheck --check-prefix=GONE %s

; REMARK: cursor.c:7:3: remark: in @cursor, bounds check removed: it follows from %write <= %read (loop invariant), %read < %n (branch)
; CHECK-LABEL: @cursor
; CHECK-NOT: llvm.trap
define i8 @cursor(ptr %p, i8 %n) !dbg !3 {
entry:
  br label %loop
loop:
  %read = phi i8 [ 0, %entry ], [ %read.next, %latch ]
  %write = phi i8 [ 0, %entry ], [ %write.next, %latch ]
  %more = icmp ult i8 %read, %n
  br i1 %more, label %body, label %exit
body:
  %inside = icmp ult i8 %write, %n, !dbg !4
  br i1 %inside, label %latch, label %fail
latch:
  %keeps = load volatile i1, ptr %p
  %step = zext i1 %keeps to i8
  %write.next = add i8 %write, %step
  %read.next = add i8 %read, 1
  br label %loop
fail:
  call void @llvm.trap()
  unreachable
exit:
  ret i8 %write
}

; The same holds for %read only while it is not poison, which nothing here rules out.
; CHECK-LABEL: @poisoned_counter
; CHECK: llvm.trap
; REMARK: check-elimination.ll:[[#@LINE+7]]:3: remark: in @poisoned_counter, overflow check kept: cannot show that %write <= 254
define void @poisoned_counter(ptr %p) {
entry:
  br label %loop
loop:
  %read = phi i8 [ 1, %entry ], [ %read.next, %latch ]
  %write = phi i8 [ 0, %entry ], [ %write.next, %latch ]
  %pair = call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 %write, i8 1)
  %wraps = extractvalue { i8, i1 } %pair, 1
  br i1 %wraps, label %fail, label %latch
latch:
  %write.next = extractvalue { i8, i1 } %pair, 0
  %read.next = add nuw i8 %read, 1
  store volatile i8 %read, ptr %p
  br label %loop
fail:
  call void @llvm.trap()
  unreachable
}

; Only the half that is proved goes, and only from the branch that it is proved for.
; CHECK-LABEL: @one_half
; CHECK: store i1 %high
; CHECK: br i1 %low,
define void @one_half(ptr %p, i32 %i, i32 %n) {
entry:
  %high = icmp sge i32 %i, %n
  store i1 %high, ptr %p
  %last = add nsw i32 %n, -1
  %is_before = icmp slt i32 %i, %last
  br i1 %is_before, label %check, label %exit
check:
  store volatile i8 0, ptr %p
  %low = icmp slt i32 %i, 0
  %outside = or i1 %low, %high
  br i1 %outside, label %fail, label %exit
fail:
  call void @llvm.trap()
  unreachable
exit:
  ret void
}

; CHECK-LABEL: @quotient
; CHECK: sub nuw i64 %n, %whole
; ALL-LABEL: @quotient
; ALL: store i1 true
define i64 @quotient(ptr %p, i64 %n, i64 %m) {
  %count = udiv i64 %n, 12
  %whole = mul i64 %count, 12
  %pair = call { i64, i1 } @llvm.usub.with.overflow.i64(i64 %n, i64 %whole)
  %rest = extractvalue { i64, i1 } %pair, 0
  %is_known = icmp ule i64 %n, %m
  call void @llvm.assume(i1 %is_known)
  %follows = icmp ule i64 %count, %m
  store i1 %follows, ptr %p
  ret i64 %rest
}

; GONE: in @folded, overflow check gone before the prover ran
define { i8, i1 } @folded() {
  %pair = call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 1, i8 2)
  ret { i8, i1 } %pair
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "cursor.c", directory: "/src")
!3 = distinct !DISubprogram(name: "cursor", scope: !2, file: !2, line: 1, type: !5, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocation(line: 7, column: 3, scope: !3)
!5 = !DISubroutineType(types: !{})
