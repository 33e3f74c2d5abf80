; RUN: irmill llc --remarks %s -o - 2> remarks | FileCheck %s
; RUN: FileCheck %s --check-prefix=REMARK < remarks
; RUN: irmill llc --frame-pointer=all %s -o - | FileCheck %s --check-prefix=POINTER

declare void @use(ptr)
declare i32 @next(i32)
declare signext i8 @narrow()
declare void @rare() cold
declare i32 @setjmp(ptr) returns_twice

; CHECK-LABEL: sibling:
; CHECK-NOT: call
; CHECK: jmp next
; POINTER-LABEL: sibling:
; POINTER: movq %rsp, %rbp
define i32 @sibling(i32 %x) {
  %y = add i32 %x, 1
  %r = tail call i32 @next(i32 %y)
  ret i32 %r
}

; The callee would leave the result extended the wrong way.
; CHECK-LABEL: other_extension:
; CHECK: callq narrow
; CHECK: movzbl
define zeroext i8 @other_extension() {
  %r = tail call i8 @narrow()
  ret i8 %r
}

; CHECK-LABEL: shared:
; CHECK: subq $1000, %rsp
define void @shared() {
  %first = alloca [1000 x i8]
  %second = alloca [1000 x i8]
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @use(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  ret void
}

; The first is still alive when the loop comes round to the second.
; CHECK-LABEL: alive_around_a_loop:
; CHECK: subq $20{{..}}, %rsp
define void @alive_around_a_loop() {
  %first = alloca [1000 x i8]
  %second = alloca [1000 x i8]
  br label %again
again:
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @use(ptr %first)
  br label %again
}

; The loop is aligned, keeps its values in registers, and has its cold call out of line.
; CHECK-LABEL: hot_loop:
; CHECK: nop
; CHECK-NOT: (%rsp)
; CHECK: retq
; CHECK: callq rare
define i64 @hot_loop(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%i.next, %latch]
  %sum = phi i64 [0, %entry], [%sum.next, %latch]
  %at = getelementptr i64, ptr %p, i64 %i
  %v = load i64, ptr %at
  %odd = icmp eq i64 %v, 42
  br i1 %odd, label %report, label %latch, !prof !{!"branch_weights", i32 1, i32 1000000}
report:
  call void @rare()
  br label %latch
latch:
  %sum.next = add i64 %sum, %v
  %i.next = add i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %sum.next
}

; REMARK-NOT: remark
; REMARK: frames.ll:[[@LINE+2]]:{{.*}} without optimization, because {{.*}}setjmp in a loop
; REMARK-NOT: remark
define i32 @jumps(ptr %buffer) {
  br label %retry
retry:
  %r = call i32 @setjmp(ptr %buffer)
  %failed = icmp eq i32 %r, 1
  br i1 %failed, label %retry, label %exit
exit:
  ret i32 %r
}
