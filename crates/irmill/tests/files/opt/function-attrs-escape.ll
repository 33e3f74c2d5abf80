; @poke may write to %p by way of @held, which is a write to the memory of an argument of @lend.
; RUN: irmill opt -passes=function-attrs %s | FileCheck %s
; CHECK: define void @lend(ptr %p) #[[LEND:[0-9]+]]
; CHECK: attributes #[[LEND]] = { {{.*}}memory(readwrite, inaccessiblemem: none) }
@held = global ptr null
declare void @poke() memory(readwrite, argmem: none, inaccessiblemem: none)

define void @lend(ptr %p) {
  store ptr %p, ptr @held
  call void @poke()
  ret void
}
