; A reduction that may be reordered goes by halves, and any other from left to right. Beside 2^27 or
; 2^60, a one is lost in rounding, so the sums tell the orders apart.
; RUN: irmill run -O0 %s | FileCheck %s
; RUN: irmill run -O2 %s | FileCheck %s
; RUN: irmill run --interpret %s | FileCheck %s

@floats = global <16 x float> <float 134217728.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0,
                               float -134217728.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0, float 1.0>
@doubles = global <4 x double> <double 0x43B0000000000000, double 1.0, double 0xC3B0000000000000, double 1.0>
@four = global <4 x float> <float 134217728.0, float 1.0, float -134217728.0, float 1.0>
@factors = global <8 x float> <float 2.0, float 3.0, float 5.0, float 7.0, float 1.0, float 0.5, float 11.0, float -1.0>
@format = constant [4 x i8] c"%g\0A\00"

declare i32 @printf(ptr, ...)

define void @print(float %value) {
  %wide = fpext float %value to double
  call i32 (ptr, ...) @printf(ptr @format, double %wide)
  ret void
}

define i32 @main() {
  %floats = load volatile <16 x float>, ptr @floats
; CHECK: {{^}}114{{$}}
  %halved = call reassoc float @llvm.vector.reduce.fadd(float 100.0, <16 x float> %floats)
  call void @print(float %halved)
; CHECK-NEXT: {{^}}7{{$}}
  %ordered = call float @llvm.vector.reduce.fadd(float -0.0, <16 x float> %floats)
  call void @print(float %ordered)

; CHECK-NEXT: {{^}}2{{$}}
  %doubles = load volatile <4 x double>, ptr @doubles
  %wide = call reassoc double @llvm.vector.reduce.fadd(double -0.0, <4 x double> %doubles)
  call i32 (ptr, ...) @printf(ptr @format, double %wide)

; CHECK-NEXT: {{^}}2{{$}}
  %four = load volatile <4 x float>, ptr @four
  %short = call reassoc float @llvm.vector.reduce.fadd(float -0.0, <4 x float> %four)
  call void @print(float %short)

; CHECK-NEXT: {{^}}-2310{{$}}
  %factors = load volatile <8 x float>, ptr @factors
  %product = call reassoc float @llvm.vector.reduce.fmul(float 2.0, <8 x float> %factors)
  call void @print(float %product)

; CHECK-NEXT: {{^}}60{{$}}
  %three = load volatile <3 x float>, ptr @factors
  %odd = call reassoc float @llvm.vector.reduce.fmul(float 2.0, <3 x float> %three)
  call void @print(float %odd)
  ret i32 0
}
