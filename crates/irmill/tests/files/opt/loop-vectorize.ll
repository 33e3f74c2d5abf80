; RUN: irmill opt -passes=loop-vectorize --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t
; RUN: irmill opt -passes=loop-vectorize -mcpu=x86-64-v3 %s | FileCheck --check-prefix=WIDE %s
; RUN: irmill opt -passes=loop-vectorize,loop-vectorize --remarks -disable-output %s 2>&1 | FileCheck --check-prefix=TWICE %s
; RUN: irmill opt -passes=loop-vectorize -mattr=-sse2 %s | not grep ' x i'
; TWICE: it is vectorized already

; REMARK: in @average, loop vectorized: 8 lanes, 4 vectors per iteration, 1 test for overlap
; CHECK-LABEL: @average
; CHECK: icmp uge i64 {{.*}}, 7
; CHECK: load <8 x i8>
; CHECK: add <8 x i16>
; CHECK: lshr <8 x i16>
; CHECK: store <8 x i8>
; WIDE: lshr <16 x i16>
; WIDE: lshr <8 x i16>
define void @average(ptr %a, ptr %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %to = getelementptr i8, ptr %a, i64 %i
  %from = getelementptr i8, ptr %b, i64 %i
  %x = load i8, ptr %from
  %wide = zext i8 %x to i32
  %sum = add i32 %wide, 200
  %half = lshr i32 %sum, 1
  %narrow = trunc i32 %half to i8
  store i8 %narrow, ptr %to
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; A walk down by pointer, a branch that is a maximum, and a reduction.
; CHECK-LABEL: @largest
; CHECK-NOT: shufflevector
; CHECK: @llvm.smax.v8i16
; CHECK: @llvm.vector.reduce.smax.v8i16
define i16 @largest(ptr %first, ptr %end) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %end, %entry ], [ %before, %latch ]
  %best = phi i16 [ 0, %entry ], [ %better, %latch ]
  %before = getelementptr inbounds i16, ptr %p, i64 -1
  %x = load i16, ptr %before
  %wins = icmp sgt i16 %x, %best
  br i1 %wins, label %take, label %latch
take:
  br label %latch
latch:
  %better = phi i16 [ %x, %take ], [ %best, %loop ]
  %more = icmp ne ptr %before, %first
  br i1 %more, label %loop, label %exit
exit:
  ret i16 %better
}

; The bounds check stays in the scalar loop, and the vector loop stops short of it.
; REMARK: in @checked, loop vectorized
; CHECK-LABEL: @checked
; CHECK: @llvm.umin.i64
; CHECK: select <4 x i1>
; CHECK: store <4 x i32>
; CHECK: call void @llvm.trap
define void @checked(ptr %a, i64 %length, i64 %n, i32 %flags) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %inside = icmp ult i64 %i, %length
  br i1 %inside, label %latch, label %fail
latch:
  %at = getelementptr i32, ptr %a, i64 %i
  %index = trunc i64 %i to i32
  %is_odd = trunc i32 %flags to i1
  %value = select i1 %is_odd, i32 %index, i32 9
  store i32 %value, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
fail:
  call void @llvm.trap()
  unreachable
exit:
  ret void
}

; REMARK: in @sums, loop not vectorized: it sums floats without `reassoc`
; REMARK: in @sums, loop vectorized: 4 lanes
; CHECK-LABEL: @sums
; CHECK: call reassoc float @llvm.vector.reduce.fadd.v4f32(float %strict.next,
define float @sums(ptr %a) {
entry:
  br label %first
first:
  %i = phi i64 [ 0, %entry ], [ %i.next, %first ]
  %strict = phi float [ 0.0, %entry ], [ %strict.next, %first ]
  %p = getelementptr float, ptr %a, i64 %i
  %x = load float, ptr %p
  %strict.next = fadd float %strict, %x
  %i.next = add i64 %i, 1
  %more = icmp ne i64 %i.next, 100
  br i1 %more, label %first, label %second
second:
  %j = phi i64 [ 0, %first ], [ %j.next, %second ]
  %loose = phi float [ %strict.next, %first ], [ %loose.next, %second ]
  %q = getelementptr float, ptr %a, i64 %j
  %y = load float, ptr %q
  %loose.next = fadd reassoc float %loose, %y
  %j.next = add i64 %j, 1
  %again = icmp ne i64 %j.next, 100
  br i1 %again, label %second, label %exit
exit:
  ret float %loose.next
}

; REMARK: in @prefix, loop not vectorized: an iteration depends on one shortly before it
; CHECK-LABEL: @prefix
; CHECK-NOT: x i32>
; CHECK: ret void
define void @prefix(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i32, ptr %a, i64 %i
  %to = getelementptr i32, ptr %from, i64 3
  %x = load i32, ptr %from
  store i32 %x, ptr %to
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
