; What is alive at `setjmp` is still there at its second return, although it died in between.
; RUN: irmill llc -O2 --remarks %s -o %t.s 2>&1 | irmill count 0
; RUN: irmill build -O2 %s -o %t && %t

target triple = "x86_64-unknown-linux-gnu"

@buffer = global [32 x i64] zeroinitializer
@source = global i64 3
@sink = global i64 0

declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)
declare i32 @getpid()

define i32 @main() {
entry:
  %old0 = load volatile i64, ptr @source
  %old1 = load volatile i64, ptr @source
  %old2 = load volatile i64, ptr @source
  %old3 = load volatile i64, ptr @source
  %old4 = load volatile i64, ptr @source
  %old5 = load volatile i64, ptr @source
  %old6 = load volatile i64, ptr @source
  %old7 = load volatile i64, ptr @source
  %again = call i32 @_setjmp(ptr @buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  %new0 = add i64 %old0, 10
  %new1 = add i64 %old1, 11
  %new2 = add i64 %old2, 12
  %new3 = add i64 %old3, 13
  %new4 = add i64 %old4, 14
  %new5 = add i64 %old5, 15
  %new6 = add i64 %old6, 16
  %new7 = add i64 %old7, 17
  call i32 @getpid()
  store volatile i64 %new0, ptr @sink
  store volatile i64 %new1, ptr @sink
  store volatile i64 %new2, ptr @sink
  store volatile i64 %new3, ptr @sink
  store volatile i64 %new4, ptr @sink
  store volatile i64 %new5, ptr @sink
  store volatile i64 %new6, ptr @sink
  store volatile i64 %new7, ptr @sink
  call void @longjmp(ptr @buffer, i32 1)
  unreachable
second:
  %sum0 = sub i64 %old0, 24
  %sum1 = add i64 %sum0, %old1
  %sum2 = add i64 %sum1, %old2
  %sum3 = add i64 %sum2, %old3
  %sum4 = add i64 %sum3, %old4
  %sum5 = add i64 %sum4, %old5
  %sum6 = add i64 %sum5, %old6
  %sum7 = add i64 %sum6, %old7
  %status = trunc i64 %sum7 to i32
  ret i32 %status
}
