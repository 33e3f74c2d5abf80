; RUN: irmill opt -passes=instcombine --verify-each %s | FileCheck %s

; CHECK-LABEL: @never
; CHECK-NEXT: ret i1 false
define i1 @never(double %x) {
  %magnitude = call double @llvm.fabs.f64(double %x)
  %negative = fcmp olt double %magnitude, 0.0
  %huge = fcmp ogt double %x, 0x7FF0000000000000
  %nan = fcmp oeq double %x, 0x7FF8000000000000
  %either = or i1 %negative, %huge
  %any = or i1 %either, %nan
  ret i1 %any
}

; A NaN is not at least zero.
; CHECK-LABEL: @unless_nan
; CHECK: fcmp oge
define i1 @unless_nan(double %x) {
  %magnitude = call double @llvm.fabs.f64(double %x)
  %positive = fcmp oge double %magnitude, 0.0
  ret i1 %positive
}

; CHECK-LABEL: @joined
; CHECK-NEXT: fcmp oge double %x, %y
; CHECK-NEXT: ret
define i1 @joined(double %x, double %y) {
  %same = fcmp oeq double %x, %y
  %above = fcmp olt double %y, %x
  %either = select i1 %same, i1 true, i1 %above
  ret i1 %either
}

; CHECK-LABEL: @promoted
; CHECK-NEXT: fmul nsz float %x, 1.5
; CHECK-NEXT: fcmp olt float {{.*}}, 2.0
define i1 @promoted(float %x) {
  %wide = fpext float %x to double
  %product = fmul ninf nsz double %wide, 1.5
  %narrow = fptrunc double %product to float
  %again = fpext float %narrow to double
  %small = fcmp olt double %again, 2.0
  ret i1 %small
}

; No `float` is a tenth.
; CHECK-LABEL: @inexact
; CHECK: fmul double
define float @inexact(float %x) {
  %wide = fpext float %x to double
  %product = fmul double %wide, 0.1
  %narrow = fptrunc double %product to float
  ret float %narrow
}

; CHECK-LABEL: @negated
; CHECK-NEXT: fsub double %x, %y
define double @negated(double %x, double %y) {
  %minus = fneg double %y
  %sum = fadd double %x, %minus
  ret double %sum
}
