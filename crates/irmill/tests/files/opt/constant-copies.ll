; RUN: irmill opt -passes=memcpyopt --verify-each %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

@table = private constant [8 x i32] [i32 3, i32 1, i32 4, i32 1, i32 5, i32 9, i32 2, i32 6]

; CHECK-LABEL: @look_up
; CHECK-NOT: memcpy
; CHECK: getelementptr i32, ptr @table, i64 %i
define i32 @look_up(i64 %i) {
  %copy = alloca [8 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 32, i1 false)
  %place = getelementptr i32, ptr %copy, i64 %i
  %x = load i32, ptr %place
  ret i32 %x
}

; CHECK-LABEL: @changed
; CHECK: memcpy
define i32 @changed(i64 %i) {
  %copy = alloca [8 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 32, i1 false)
  %place = getelementptr i32, ptr %copy, i64 %i
  store i32 0, ptr %place
  %x = load i32, ptr %copy
  ret i32 %x
}

; CHECK-LABEL: @compared
; CHECK: icmp eq ptr %copy, %other
define i1 @compared(ptr %other) {
  %copy = alloca [8 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 32, i1 false)
  %same = icmp eq ptr %copy, %other
  ret i1 %same
}
