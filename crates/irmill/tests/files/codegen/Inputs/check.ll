; `check` ends the program with the number of the first comparison that fails.
declare void @exit(i32)

define void @check(i32 %number, i64 %got, i64 %wanted) {
  %same = icmp eq i64 %got, %wanted
  br i1 %same, label %done, label %wrong
wrong:
  call void @exit(i32 %number)
  unreachable
done:
  ret void
}
