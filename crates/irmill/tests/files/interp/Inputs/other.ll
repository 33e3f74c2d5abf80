@own = internal global i32 40

define i32 @forty() {
  %x = load i32, ptr @own
  ret i32 %x
}
