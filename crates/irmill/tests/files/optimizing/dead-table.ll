; RUN: irmill llc -O2 -filetype=obj %s -o %t.o
; RUN: irmill llc -O2 %s -o - | FileCheck %s
; CHECK: f:
; CHECK-NOT: jmp
; CHECK: ret

target triple = "x86_64-unknown-linux-gnu"
declare void @g(i32)
; The key is 0 or 1, so selection drops the case 5, and with it the only edge to %dead.
define void @f(i1 %c, i32 %n) {
  %k = zext i1 %c to i32
  switch i32 %k, label %out [ i32 5, label %dead ]
dead:
  switch i32 %n, label %out [ i32 0, label %a
                              i32 2, label %b
                              i32 4, label %d
                              i32 6, label %e ]
a:
  call void @g(i32 1)
  ret void
b:
  call void @g(i32 2)
  ret void
d:
  call void @g(i32 3)
  ret void
e:
  call void @g(i32 4)
  ret void
out:
  ret void
}
