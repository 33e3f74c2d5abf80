; That an inner loop must end says nothing of the loop around it, even where one branch closes both.
; RUN: irmill opt -passes=instcombine %s | FileCheck %s

; CHECK-LABEL: @inner_folds(
; CHECK: br label %outer{{$}}
; CHECK: br label %outer{{$}}
define void @inner_folds(i32 %x) {
entry:
  br label %outer
outer:
  %at = phi i32 [ %x, %entry ], [ %next, %inner ]
  %done = icmp eq i32 %at, 5
  br i1 %done, label %exit, label %inner
inner:
  %next = add i32 %at, 2
  %never = icmp ne i32 %x, %x
  br i1 %never, label %inner, label %outer, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
