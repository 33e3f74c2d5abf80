; RUN: irmill opt -passes=merge-stores %s | FileCheck %s
; CHECK-LABEL: @joined
; CHECK: store i32 196866, ptr %p, align 1
; CHECK-NEXT: ret void
define void @joined(ptr %p) {
  %a = getelementptr i8, ptr %p, i64 1
  %b = getelementptr i8, ptr %p, i64 2
  store i16 3, ptr %b
  store i8 2, ptr %p
  store i8 1, ptr %a
  ret void
}

; CHECK-LABEL: @read_between
; CHECK: store i8 2
; CHECK-NEXT: load
; CHECK-NEXT: store i8 1
define i8 @read_between(ptr %p, ptr %q) {
  %a = getelementptr i8, ptr %p, i64 1
  store i8 2, ptr %p
  %v = load i8, ptr %q
  store i8 1, ptr %a
  ret i8 %v
}
