; RUN: irmill opt -passes=function-attrs --verify-each %s | FileCheck %s
; CHECK: attributes #0 = {{.*}}nounwind{{.*}}memory(argmem: read)

define i32 @f(ptr %p) {
  %x = load i32, ptr %p
  ret i32 %x
}
