; RUN: irmill opt -passes=globalopt --verify-each %s | FileCheck %s
; CHECK: @read = internal {{.*}}constant i32 1
; CHECK: @written = internal {{.*}}global i32 1

@read = internal global i32 1
@written = internal global i32 1

define i32 @f() {
  %a = load i32, ptr @read
  %b = load i32, ptr @written
  store i32 %a, ptr @written
  ret i32 %b
}
