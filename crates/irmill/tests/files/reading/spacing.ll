; Instructions that start as LLVM prints them, and go on in another way.
; RUN: irmill opt -S %s | FileCheck %s
; CHECK: %3 = alloca i32, align 4, addrspace(5)
; CHECK-NEXT: %4 = load i32, ptr %0, align 4, !noundef
; CHECK-NEXT: %5 = getelementptr [4 x i8], ptr %0, i32 1, i32 2
; CHECK-NEXT: %6 = load i128, ptr %0, align 16
; CHECK-NEXT: store i64 123456789012, ptr %5, align 8
; CHECK-NEXT: %7 = load ptr addrspace(1), ptr %0, align 8
; CHECK-NEXT: call void @g(ptr noundef align 8 %0, i32 noundef signext 1)
; CHECK-NEXT: call void @g(ptr noundef align 8 %0, i32 noundef 1)
; CHECK-NEXT: br i1 %1, label %8, label %9, !unpredictable

declare void @g(ptr, i32)

define void @f(ptr %0, i1 %1) {
  %3 = alloca i32, align 4
    , addrspace(5)
  %4 = load i32, ptr %0, align 4 ; a comment
    , !noundef !0
  %5 = getelementptr [4 x i8], ptr %0, i32 1
  , i32 2
  %6 = load i128, ptr %0, align 16
  store i64 123456789012, ptr %5, align 8
  %7 = load ptr addrspace(1), ptr %0, align 8
  call void @g(ptr noundef align 8 %0, i32 noundef signext 1)
  call void @g(ptr noundef align 8 %0, i32 noundef 1)
  br i1 %1, label %8, label %9
  , !unpredictable !0

8:
  ret void

9:
  ret void
}

!0 = !{}
