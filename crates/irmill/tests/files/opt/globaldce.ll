; RUN: irmill opt -passes=globaldce --verify-each %s | FileCheck %s
; CHECK-NOT: @dead
; CHECK: @live = 
; CHECK-NOT: @dead

@dead = internal global i32 0
@live = internal global i32 0

define ptr @f() {
  ret ptr @live
}
