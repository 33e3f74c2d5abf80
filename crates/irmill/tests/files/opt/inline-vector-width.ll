; A caller that takes in wider vectors says so, or LLVM would pass them in other registers.
; RUN: irmill opt -passes=always-inline %s | FileCheck %s
; CHECK: define void @caller(ptr %p) [[CALLER:#[0-9]+]]
; CHECK: attributes [[CALLER]] = { "min-legal-vector-width"="512" }
define void @caller(ptr %p) "min-legal-vector-width"="0" {
  call void @callee(ptr %p)
  ret void
}

define void @callee(ptr %p) alwaysinline "min-legal-vector-width"="512" {
  store <16 x i32> zeroinitializer, ptr %p
  ret void
}
