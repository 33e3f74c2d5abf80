; RUN: not irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: undefined behaviour: this frees an address that no allocation returned

declare void @free(ptr)

define i32 @main() {
  %p = alloca i32
  call void @free(ptr %p)
  ret i32 0
}
