; RUN: irmill opt -passes=licm --verify-each %s | FileCheck %s
declare void @bytes(ptr captures(none))

; The cycle with two entries may never end, so the division is not certain to run.
; CHECK-LABEL: @after_a_cycle
; CHECK: latch:
; CHECK-NEXT: udiv
define i32 @after_a_cycle(i1 %side, i1 %stays, i1 %more, i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  br i1 %side, label %left, label %right
left:
  br i1 %stays, label %right, label %latch
right:
  br i1 %stays, label %left, label %latch
latch:
  %quotient = udiv i32 %a, %b
  br i1 %more, label %loop, label %done
done:
  ret i32 %quotient
}

; Loading an `i1` and storing it back would lose the other bits of a byte that the loop leaves alone.
; CHECK-LABEL: @one_bit
; CHECK-NOT: load i1
; CHECK: ret void
define void @one_bit(i1 %sets, i1 %more) {
entry:
  %slot = alloca i8
  call void @bytes(ptr %slot)
  br label %loop
loop:
  br i1 %sets, label %set, label %latch
set:
  store i1 true, ptr %slot
  br label %latch
latch:
  br i1 %more, label %loop, label %done
done:
  call void @bytes(ptr %slot)
  ret void
}
