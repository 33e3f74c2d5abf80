; Prefix data may hold a distance from its function, as the info tables of GHC do.
; RUN: irmill run %s
; RUN: irmill run -O2 %s
; RUN: irmill build %s -o program && ./program
@closure = global i64 0
define void @f() prefix <{i32, i32}> <{i32 14, i32 add (i32 trunc (i64 sub (i64 ptrtoint (ptr @closure to i64), i64 ptrtoint (ptr @f to i64)) to i32), i32 0)}> {
  ret void
}
define i32 @main() {
  %field = getelementptr i8, ptr @f, i64 -4
  %distance = load volatile i32, ptr %field, align 1
  %target = getelementptr i8, ptr @f, i32 %distance
  %a = ptrtoint ptr %target to i64
  %wrong = icmp ne i64 %a, ptrtoint (ptr @closure to i64)
  %status = zext i1 %wrong to i32
  ret i32 %status
}
