; A function that calls `setjmp` gets baseline code, so a large callee stays out of it even if that is its only call.
; RUN: { cat %s; echo 'define internal void @large() {'; for k in $(seq 20); do echo 'call void @work()'; done; echo 'ret void }'; } \
; RUN:   | irmill opt -passes=inline | FileCheck %s

declare i32 @setjmp(ptr) returns_twice
declare void @work()

; CHECK-LABEL: @guarded(
; CHECK: call void @large()
define void @guarded(ptr %buffer) {
  %again = call i32 @setjmp(ptr %buffer)
  call void @large()
  ret void
}
