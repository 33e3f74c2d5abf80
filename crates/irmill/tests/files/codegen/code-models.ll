; Under the medium and large code models, data may be more than 2 GiB from the code.
; RUN: for model in medium large; do for level in -O0 -O2; do \
; RUN:   irmill build $level --code-model=$model %s -o program; ./program; \
; RUN:   irmill llc $level --code-model=$model %s -o - | FileCheck %s; done; done

; CHECK: second@GOTPCREL(%rip)
; CHECK: .section {{"?}}.lbss{{"?}},"awl"
@first = internal global [3000000000 x i8] zeroinitializer
@second = private global [100000 x i8] zeroinitializer
@small = global i8 7

define i32 @main() {
  %seven = load volatile i8, ptr @small
  store volatile i8 %seven, ptr getelementptr (i8, ptr @first, i64 2999999999)
  %copy = load volatile i8, ptr getelementptr (i8, ptr @first, i64 2999999999)
  store volatile i8 %copy, ptr getelementptr (i8, ptr @second, i64 5)
  %last = load volatile i8, ptr getelementptr (i8, ptr @second, i64 5)
  %wrong = icmp ne i8 %last, 7
  %status = zext i1 %wrong to i32
  ret i32 %status
}
