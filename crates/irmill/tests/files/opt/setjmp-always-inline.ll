; A function that is left alone for its `setjmp` still gets what must be inlined.
; RUN: irmill opt -O2 --verify-each %s | FileCheck %s
; CHECK-LABEL: define void @retry
; CHECK-NOT: @limit
; CHECK: ret void
declare i32 @setjmp(ptr) returns_twice

define available_externally i32 @limit() alwaysinline {
  ret i32 3
}

define void @retry(ptr %buffer) {
entry:
  br label %loop
loop:
  %code = call i32 @setjmp(ptr %buffer)
  %most = call i32 @limit()
  %again = icmp ult i32 %code, %most
  br i1 %again, label %loop, label %done
done:
  ret void
}
