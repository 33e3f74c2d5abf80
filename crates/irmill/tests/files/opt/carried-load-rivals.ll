; Two recurrences in arrays that may overlap give the same result at every distance between them.
; RUN: irmill opt -passes=loop-load-elim --verify-each --remarks %s -o %t.ll 2>&1 | FileCheck %s
; RUN: irmill run --interpret %s >%t.before
; RUN: irmill run --interpret %t.ll | cmp - %t.before

target triple = "x86_64-unknown-linux-gnu"

; CHECK-COUNT-2: in @both, load removed
define void @both(ptr %a, ptr %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %a.from = getelementptr inbounds i32, ptr %a, i64 %i
  %a.to = getelementptr inbounds i32, ptr %a, i64 %next
  %b.from = getelementptr inbounds i32, ptr %b, i64 %i
  %b.to = getelementptr inbounds i32, ptr %b, i64 %next
  %x = load i32, ptr %a.from, align 1
  %x.new = mul i32 %x, 1664525
  store i32 %x.new, ptr %a.to, align 1
  %y = load i32, ptr %b.from, align 1
  %y.new = add i32 %y, %x.new
  store i32 %y.new, ptr %b.to, align 1
  %more = icmp ne i64 %next, 6
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

@bytes = global [96 x i8] zeroinitializer
@format = private constant [7 x i8] c"%x %x\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  br label %loop
loop:
  %offset = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.memset.p0.i64(ptr @bytes, i8 91, i64 96, i1 false)
  %a = getelementptr i8, ptr @bytes, i64 32
  %b = getelementptr i8, ptr @bytes, i64 %offset
  call void @both(ptr %a, ptr %b)
  %a.end = getelementptr i32, ptr %a, i64 6
  %b.end = getelementptr i32, ptr %b, i64 6
  %x = load i32, ptr %a.end, align 1
  %y = load i32, ptr %b.end, align 1
  call i32 (ptr, ...) @printf(ptr @format, i32 %x, i32 %y)
  %next = add i64 %offset, 1
  %more = icmp ne i64 %offset, 64
  br i1 %more, label %loop, label %exit
exit:
  ret i32 0
}
