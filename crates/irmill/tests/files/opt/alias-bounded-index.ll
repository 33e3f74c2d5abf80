; An index with a known limit does not reach the field after its array.
; RUN: irmill opt -passes=gvn --verify-each %s | FileCheck %s

; CHECK-LABEL: @masked
; CHECK: ret i32 7
define i32 @masked(ptr %p, i64 %x) {
  %field = getelementptr i8, ptr %p, i64 64
  store i32 7, ptr %field
  %i = and i64 %x, 15
  %element = getelementptr i32, ptr %p, i64 %i
  store i32 0, ptr %element
  %again = load i32, ptr %field
  ret i32 %again
}

; CHECK-LABEL: @one_byte_over
; CHECK: ret i32 %again
define i32 @one_byte_over(ptr %p, i64 %x) {
  %field = getelementptr i8, ptr %p, i64 63
  store i32 7, ptr %field
  %i = and i64 %x, 15
  %element = getelementptr i32, ptr %p, i64 %i
  store i32 0, ptr %element
  %again = load i32, ptr %field
  ret i32 %again
}

; CHECK-LABEL: @counted
; CHECK: store i32 7, ptr %out
define void @counted(ptr %p, ptr %out) {
entry:
  %field = getelementptr i8, ptr %p, i64 64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store i32 7, ptr %field
  %element = getelementptr i8, ptr %p, i64 %i
  store i8 0, ptr %element
  %again = load i32, ptr %field
  store i32 %again, ptr %out
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; CHECK-LABEL: @counted_once_more
; CHECK: store i32 %again, ptr %out
define void @counted_once_more(ptr %p, ptr %out) {
entry:
  %field = getelementptr i8, ptr %p, i64 64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store i32 7, ptr %field
  %element = getelementptr i8, ptr %p, i64 %i
  store i8 0, ptr %element
  %again = load i32, ptr %field
  store i32 %again, ptr %out
  %next = add i64 %i, 1
  %more = icmp ult i64 %i, 64
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
