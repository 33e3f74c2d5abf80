; RUN: irmill opt -passes=merge-blocks %s | FileCheck %s
declare void @fail(i32)

; CHECK-LABEL: @twins
; CHECK-COUNT-1: call void @fail(i32 1)
; CHECK-NOT: call void @fail(i32 1)
; CHECK: call void @fail(i32 2)
define void @twins(i32 %x) {
  switch i32 %x, label %out [ i32 0, label %a  i32 1, label %b  i32 2, label %c ]
a:
  call void @fail(i32 1)
  br label %out
b:
  call void @fail(i32 1)
  br label %out
c:
  call void @fail(i32 2)
  br label %out
out:
  ret void
}

; The phi tells these two apart.
; CHECK-LABEL: @different_results
; CHECK-COUNT-2: call void @fail(i32 1)
define i32 @different_results(i1 %c) {
  br i1 %c, label %a, label %b
a:
  call void @fail(i32 1)
  br label %out
b:
  call void @fail(i32 1)
  br label %out
out:
  %r = phi i32 [ 1, %a ], [ 2, %b ]
  ret i32 %r
}
