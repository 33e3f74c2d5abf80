; A loop uses what `noalias` promises before its function is inlined.
; RUN: irmill opt -passes=inline-and-simplify %s | FileCheck %s

define internal void @fill(ptr noalias dereferenceable(4) align 4 %value, ptr %to, i64 %count) {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %loaded = load i32, ptr %value
  %place = getelementptr i32, ptr %to, i64 %index
  store i32 %loaded, ptr %place
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @caller(
; CHECK: load i32, ptr %value
; CHECK: phi i64
; CHECK-NOT: = load
define void @caller(ptr %value, ptr %to, i64 %count) {
  call void @fill(ptr %value, ptr %to, i64 %count)
  ret void
}
