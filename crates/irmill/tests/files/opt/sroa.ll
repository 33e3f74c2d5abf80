; RUN: irmill opt -passes=sroa --verify-each %s | FileCheck %s
; CHECK-NOT: alloca
; CHECK: ret i32 %b

define i32 @f(i32 %a, i32 %b) {
  %pair = alloca { i32, i32 }
  %second = getelementptr i8, ptr %pair, i64 4
  store i32 %a, ptr %pair
  store i32 %b, ptr %second
  %x = load i32, ptr %second
  ret i32 %x
}
