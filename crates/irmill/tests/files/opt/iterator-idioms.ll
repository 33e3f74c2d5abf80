; What iterators and comparators leave behind once they are inlined.
; RUN: irmill opt -passes=gvn,simplifycfg,gvn --verify-each %s | FileCheck %s

declare void @use(ptr)

; CHECK-LABEL: @never_null(
; CHECK-NOT: null
; CHECK: ret void
define void @never_null(ptr noundef dereferenceable(1) %start, ptr %end) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %start, %entry ], [ %next, %body ]
  %none = icmp eq ptr %at, null
  br i1 %none, label %exit, label %body
body:
  call void @use(ptr %at)
  %next = getelementptr inbounds i8, ptr %at, i64 8
  %done = icmp eq ptr %next, %end
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @may_wrap_to_zero(
; CHECK: icmp eq ptr %at, null
define void @may_wrap_to_zero(ptr noundef dereferenceable(1) %start) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %start, %entry ], [ %next, %loop ]
  call void @use(ptr %at)
  %next = getelementptr i8, ptr %at, i64 8
  %none = icmp eq ptr %at, null
  br i1 %none, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @greater_by_reference(
; CHECK: call i32 @llvm.smax.i32
define i32 @greater_by_reference(ptr %p, ptr %q) {
  %a = load i32, ptr %p
  %b = load i32, ptr %q
  %less = icmp slt i32 %a, %b
  %greater = select i1 %less, ptr %q, ptr %p
  %value = load i32, ptr %greater
  ret i32 %value
}

; CHECK-LABEL: @overwritten_choice(
; CHECK: load i32, ptr %greater
define i32 @overwritten_choice(ptr %p, ptr %q, ptr %other) {
  %a = load i32, ptr %p
  %b = load i32, ptr %q
  store i32 0, ptr %other
  %less = icmp slt i32 %a, %b
  %greater = select i1 %less, ptr %q, ptr %p
  %value = load i32, ptr %greater
  ret i32 %value
}

; CHECK-LABEL: @three_ways(
; CHECK-NOT: ucmp
; CHECK: icmp ult i64 %a, %b
; CHECK: icmp eq i64 %a, %b
define i32 @three_ways(i64 %a, i64 %b) {
entry:
  %order = call i8 @llvm.ucmp.i8.i64(i64 %a, i64 %b)
  switch i8 %order, label %exit [ i8 -1, label %less  i8 0, label %equal ]
less:
  call void @use(ptr null)
  br label %exit
equal:
  call void @use(ptr @use)
  br label %exit
exit:
  %result = phi i32 [ 1, %entry ], [ 2, %less ], [ 3, %equal ]
  ret i32 %result
}
