; A remark that printing drops.
@noise = global i32 5

define i32 @bystander(i32 %x) {
  %y = mul i32 %x, 3
  store i32 %y, ptr @noise
  ret i32 %y
}

define i32 @culprit(i32 %x, i32 %y) {
  %sum = add nuw nsw i32 %x, %y
  %half = udiv exact i32 %sum, 2
  ret i32 %half
}

define i32 @main() {
  %a = call i32 @bystander(i32 1)
  %b = call i32 @culprit(i32 %a, i32 7)
  ret i32 %b
}
