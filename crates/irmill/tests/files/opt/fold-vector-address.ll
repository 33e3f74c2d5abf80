; A vector of field numbers makes a vector of addresses, although the offset is one constant.
; RUN: irmill opt -passes=instcombine --verify-each %s | FileCheck %s
; CHECK: ret <2 x ptr>
@pairs = global [4 x { i32, i32 }] zeroinitializer

define <2 x ptr> @second_fields() {
  %fields = getelementptr { i32, i32 }, ptr @pairs, i64 1, <2 x i32> <i32 1, i32 1>
  ret <2 x ptr> %fields
}
