; RUN: irmill opt -passes=mergefunc,globaldce --verify-each %s | FileCheck %s --implicit-check-not=_copy

@table = global ptr @addressed

; CHECK-LABEL: define internal i32 @leaf(
define internal i32 @leaf(i32 %x) unnamed_addr {
  %sum = add i32 %x, 1
  ret i32 %sum
}

define internal i32 @leaf_copy(i32 %other) unnamed_addr {
  %renamed = add i32 %other, 1
  ret i32 %renamed
}

; These two are the same only once their callees are.
; CHECK-LABEL: define internal i32 @outer(
define internal i32 @outer(i32 %x) unnamed_addr {
  %r = call i32 @leaf(i32 %x)
  ret i32 %r
}

define internal i32 @outer_copy(i32 %x) unnamed_addr {
  %r = call i32 @leaf_copy(i32 %x)
  ret i32 %r
}

; CHECK-LABEL: define internal i32 @addressed(
define internal i32 @addressed(i32 %x) unnamed_addr {
  %sum = add i32 %x, 1
  ret i32 %sum
}

define internal i32 @other_flags(i32 %x) unnamed_addr {
  %sum = add nsw i32 %x, 1
  ret i32 %sum
}

define internal i32 @other_attributes(i32 noundef %x) unnamed_addr {
  %sum = add i32 %x, 1
  ret i32 %sum
}

define internal i32 @named(i32 %x) {
  %sum = add i32 %x, 1
  ret i32 %sum
}

define weak i32 @replaceable(i32 %x) unnamed_addr {
  %sum = add i32 %x, 1
  ret i32 %sum
}

define internal i32 @any_value(ptr %p) unnamed_addr {
  %value = load i32, ptr %p
  ret i32 %value
}

define internal i32 @small_value(ptr %p) unnamed_addr {
  %value = load i32, ptr %p, !range !{i32 0, i32 2}
  ret i32 %value
}

define internal i32 @first_field({i32, i32} %pair) unnamed_addr {
  %value = extractvalue {i32, i32} %pair, 0
  ret i32 %value
}

define internal i32 @second_field({i32, i32} %pair) unnamed_addr {
  %value = extractvalue {i32, i32} %pair, 1
  ret i32 %value
}

define internal i32 @second_field_copy({i32, i32} %pair) unnamed_addr {
  %value = extractvalue {i32, i32} %pair, 1
  ret i32 %value
}

; One of these may run within the other.
define internal void @once(ptr %callback) unnamed_addr norecurse {
  call void %callback()
  ret void
}

define internal void @once_more(ptr %callback) unnamed_addr norecurse {
  call void %callback()
  ret void
}

; CHECK-LABEL: define void @all(
; CHECK-COUNT-2: call i32 @outer(
; CHECK-NEXT: call i32 @leaf(
; CHECK-NEXT: store ptr @addressed
; CHECK-NEXT: call i32 @other_flags(
; CHECK-NEXT: call i32 @other_attributes(
; CHECK-NEXT: call i32 @named(
; CHECK-NEXT: call i32 @replaceable(
; CHECK-NEXT: call i32 @any_value(
; CHECK-NEXT: call i32 @small_value(
; CHECK-NEXT: call i32 @first_field(
; CHECK-COUNT-2: call i32 @second_field(
; CHECK-NEXT: call void @once(
; CHECK-NEXT: call void @once_more(
define void @all(ptr %p, {i32, i32} %pair) {
  call i32 @outer(i32 1)
  call i32 @outer_copy(i32 2)
  call i32 @addressed(i32 3)
  store ptr @addressed, ptr %p
  call i32 @other_flags(i32 4)
  call i32 @other_attributes(i32 5)
  call i32 @named(i32 6)
  call i32 @replaceable(i32 7)
  call i32 @any_value(ptr %p)
  call i32 @small_value(ptr %p)
  call i32 @first_field({i32, i32} %pair)
  call i32 @second_field({i32, i32} %pair)
  call i32 @second_field_copy({i32, i32} %pair)
  call void @once(ptr %p)
  call void @once_more(ptr %p)
  ret void
}
