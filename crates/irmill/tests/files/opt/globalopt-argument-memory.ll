; A function that promises to touch only its arguments' memory must keep reaching it through them.
; RUN: irmill opt -passes=globalopt --verify-each %s | FileCheck %s
; CHECK: store i32 1, ptr %p

@g = global i32 0

define internal void @set(ptr %p) memory(argmem: write) {
  store i32 1, ptr %p
  ret void
}

define void @f() {
  call void @set(ptr @g)
  ret void
}
