; A short `memcmp` that is only tested for zero is done in words, and still sees every byte.
; RUN: irmill opt -passes=inferattrs,instcombine --verify-each %s -o %t.ll && FileCheck %s <%t.ll
; RUN: irmill run --interpret %t.ll

target triple = "x86_64-unknown-linux-gnu"

declare i32 @memcmp(ptr, ptr, i64)

; CHECK-LABEL: @same
; CHECK-NOT: call
; CHECK: ret i32
define i32 @same(ptr %a, ptr %b) {
  %c3 = call i32 @memcmp(ptr %a, ptr %b, i64 3)
  %same3 = icmp eq i32 %c3, 0
  %c13 = call i32 @memcmp(ptr %a, ptr %b, i64 13)
  %same13 = icmp eq i32 %c13, 0
  %c32 = call i32 @memcmp(ptr %a, ptr %b, i64 32)
  %same32 = icmp eq i32 %c32, 0
  %one = zext i1 %same3 to i32
  %two = zext i1 %same13 to i32
  %three = zext i1 %same32 to i32
  %some = add i32 %one, %two
  %all = add i32 %some, %three
  ret i32 %all
}

; CHECK-LABEL: @ordered
; CHECK: call i32 @memcmp
define i1 @ordered(ptr %a, ptr %b) {
  %c = call i32 @memcmp(ptr %a, ptr %b, i64 13)
  %less = icmp slt i32 %c, 0
  ret i1 %less
}

@zeros = global [32 x i8] zeroinitializer
@other = global [32 x i8] zeroinitializer

; One byte differs, at each place in turn: 29 places leave the first test equal, and 19 the second.
define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ -48, %entry ], [ %new, %loop ]
  %place = getelementptr i8, ptr @other, i64 %i
  store i8 1, ptr %place
  %count = call i32 @same(ptr @zeros, ptr @other)
  store i8 0, ptr %place
  %new = add i32 %sum, %count
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, 32
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %new
}
