; The first loop's latch leads straight to the second's header.
; RUN: irmill opt -passes=loop-vectorize --verify-each %s | FileCheck %s
; CHECK: load <4 x i32>
; CHECK: store <4 x i32>
define void @f(ptr %p) {
entry:
  br label %add
add:
  %i = phi i64 [ 0, %entry ], [ %i.next, %add ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %add ]
  %from = getelementptr inbounds i32, ptr %p, i64 %i
  %element = load i32, ptr %from
  %sum.next = add i32 %sum, %element
  %i.next = add nuw nsw i64 %i, 1
  %added = icmp eq i64 %i.next, 1024
  br i1 %added, label %fill, label %add
fill:
  %k = phi i64 [ 0, %add ], [ %k.next, %fill ]
  %to = getelementptr inbounds i32, ptr %p, i64 %k
  store i32 %sum.next, ptr %to
  %k.next = add nuw nsw i64 %k, 1
  %filled = icmp eq i64 %k.next, 1024
  br i1 %filled, label %done, label %fill
done:
  ret void
}
