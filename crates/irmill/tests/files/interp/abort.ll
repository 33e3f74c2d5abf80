; RUN: exits 134 irmill run --interpret %s 2>&1 | FileCheck %s
; CHECK: error: the program {{.*}}abort

declare void @abort()

define i32 @main() {
  call void @abort()
  unreachable
}
