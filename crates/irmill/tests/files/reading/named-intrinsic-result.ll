; Until LLVM 15, an intrinsic could be declared to return a named structure.
; RUN: irmill opt -S %s | FileCheck %s
; RUN: exits 3 irmill run %s

%pair = type { i32, i1 }
declare %pair @llvm.sadd.with.overflow.i32(i32, i32)

; CHECK: call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 1, i32 2)
; CHECK: %both = insertvalue %pair
define i32 @main() {
  %both = call %pair @llvm.sadd.with.overflow.i32(i32 1, i32 2)
  %sum = extractvalue %pair %both, 0
  ret i32 %sum
}
