; A strong definition wins over a weak one, and internal names stay apart.
; RUN: exits 42 irmill run --interpret %s %S/Inputs/other.ll

@own = internal global i32 2

define weak i32 @forty() {
  ret i32 0
}

define i32 @main() {
  %a = call i32 @forty()
  %b = load i32, ptr @own
  %sum = add i32 %a, %b
  ret i32 %sum
}
