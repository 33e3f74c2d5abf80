; A callee of one block is copied in place.
; RUN: irmill opt -passes=inline --verify-each %s | FileCheck %s

declare void @may_throw()
declare i32 @personality(...)

define i32 @same(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  ret i32 %x
}

define void @throwing() {
  call void @may_throw()
  ret void
}

; CHECK-LABEL: @called(
; CHECK-NOT: br
; CHECK: ret i32 %x
define i32 @called(i32 %x) {
  %once = call i32 @same(i32 %x)
  %twice = call i32 @same(i32 %once)
  ret i32 %twice
}

; CHECK-LABEL: @invoked(
; CHECK-NOT: @same
; CHECK: invoke void @may_throw()
; CHECK: ret i32 %x
; CHECK: phi i32 [ 2, %{{[^ ]+}} ]{{$}}
define i32 @invoked(i32 %x) personality ptr @personality {
entry:
  %y = invoke i32 @same(i32 %x) to label %next unwind label %pad
next:
  invoke void @throwing() to label %done unwind label %pad
done:
  ret i32 %y
pad:
  %step = phi i32 [ 1, %entry ], [ 2, %next ]
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i32 %step
}
