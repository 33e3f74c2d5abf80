; %p and %q may be one allocation that is used as an int, a float and an int again, so the last store must stay.
; RUN: irmill opt -passes=gvn %s | FileCheck %s
; CHECK: store float
; CHECK-NEXT: store i32 %saved
define void @restore(ptr %p, ptr %q) {
  %saved = load i32, ptr %p, !tbaa !3
  store float 1.0, ptr %q, !tbaa !4
  store i32 %saved, ptr %p, !tbaa !3
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
