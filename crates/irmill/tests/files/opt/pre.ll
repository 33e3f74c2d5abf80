; RUN: irmill opt -passes=pre --verify-each %s | FileCheck %s

declare void @may_exit()

; CHECK-LABEL: @one_path
; CHECK: join:
; CHECK-NEXT: phi i32
; CHECK-NOT: udiv
; CHECK: ret i32
define i32 @one_path(i32 %a, i32 %b, i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = udiv i32 %a, %b
  store i32 %x, ptr %p
  br label %join
join:
  %y = udiv i32 %a, %b
  ret i32 %y
}

; The division may trap, so it stays behind the call.
; CHECK-LABEL: @after_call
; CHECK: @may_exit()
; CHECK-NEXT: udiv
define i32 @after_call(i32 %a, i32 %b, i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = udiv i32 %a, %b
  store i32 %x, ptr %p
  br label %join
join:
  call void @may_exit()
  %y = udiv i32 %a, %b
  ret i32 %y
}

; CHECK-LABEL: @stricter_twin
; CHECK: join:
; CHECK-NEXT: udiv i32
define i32 @stricter_twin(i32 %a, i32 %b, i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %x = udiv exact i32 %a, %b
  store i32 %x, ptr %p
  br label %join
join:
  %y = udiv i32 %a, %b
  ret i32 %y
}
