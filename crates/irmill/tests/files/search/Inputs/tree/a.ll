%pair = type { i32, i32 }
@text = constant [3 x i8] c"a;b" ; a Comment
define i32 @sum(%pair %p, ptr byval(%pair) %q,
                i32 %op) {
entry:
  ; CHECK: [[LOADED:%.*]] = add [[#%x,COUNT:]]
  %i.04 = add i32 %op, 4
  %opt = add nsw i32 %i.04, %op
  ret i32 %opt
}
