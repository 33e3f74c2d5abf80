; RUN: irmill opt -passes=slp-vectorizer --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; REMARK: in @advance, straight code vectorized: 2 lanes
; CHECK-LABEL: @advance
; CHECK: fmul <2 x double>
; CHECK: fadd <2 x double>
; CHECK: store <2 x double>
define void @advance(ptr noalias %a, ptr noalias %d, double %t) {
  %a.1 = getelementptr double, ptr %a, i64 1
  %d.1 = getelementptr double, ptr %d, i64 1
  %dx = load double, ptr %d
  %sx = fmul double %dx, %t
  %x = load double, ptr %a
  %nx = fadd double %x, %sx
  store double %nx, ptr %a
  %dy = load double, ptr %d.1
  %sy = fmul double %t, %dy
  %y = load double, ptr %a.1
  %ny = fadd double %y, %sy
  store double %ny, ptr %a.1
  ret void
}

; The first store may change what the second lane loads.
; CHECK-LABEL: @overlapping
; CHECK-NOT: load <2 x double>
; CHECK: ret void
define void @overlapping(ptr %a, ptr %d) {
  %a.1 = getelementptr double, ptr %a, i64 1
  %d.1 = getelementptr double, ptr %d, i64 1
  %dx = load double, ptr %d
  %nx = fmul double %dx, 3.0
  store double %nx, ptr %a
  %dy = load double, ptr %d.1
  %ny = fmul double %dy, 5.0
  store double %ny, ptr %a.1
  ret void
}

; CHECK-LABEL: @carried
; CHECK: phi <2 x double>
; CHECK: fadd <2 x double>
define double @carried(ptr %points, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sx = phi double [ 0.0, %entry ], [ %nx, %loop ]
  %sy = phi double [ 0.0, %entry ], [ %ny, %loop ]
  %px = getelementptr [2 x double], ptr %points, i64 %i
  %py = getelementptr double, ptr %px, i64 1
  %x = load double, ptr %px
  %y = load double, ptr %py
  %nx = fadd double %sx, %x
  %ny = fadd double %sy, %y
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %ratio = fdiv double %nx, %ny
  ret double %ratio
}
