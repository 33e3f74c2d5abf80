; A callee may wait for ever, although its caller promises progress of its own code.
; RUN: irmill opt -passes=inline,loop-deletion %s | FileCheck %s
; CHECK-LABEL: define void @caller
; CHECK: call void @llvm.sideeffect()
; CHECK-NEXT: br i1
define internal void @wait(i1 %stays) {
entry:
  br label %loop
loop:
  br i1 %stays, label %loop, label %done
done:
  ret void
}

define void @caller(i1 %stays) mustprogress {
  call void @wait(i1 %stays)
  ret void
}
