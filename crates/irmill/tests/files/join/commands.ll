; `as`, `dis` and `extract`, and the names that they and `run` answer to.
; RUN: for name in llvm-as llvm-dis llvm-link-22 llvm-extract lli; do ln -s "$(command -v irmill)" $name; done
; RUN: cp %s in.ll && ./llvm-as in.ll && rm in.ll && ./llvm-dis in.bc
; RUN: irmill opt %s | diff - in.ll
; RUN: irmill opt %s -o named.bc && cmp named.bc in.bc
; RUN: irmill opt -S %s -o named.bc && diff named.bc in.ll
; RUN: exits 10 ./lli -O2 -jit-kind=mcjit -mcpu x86-64 in.bc -O0 two
; RUN: exits 8 ./lli -force-interpreter < in.bc

; RUN: ./llvm-extract -func=main in.bc | ./llvm-dis | FileCheck %s --implicit-check-not=@seven
; CHECK: define i32 @main(
; CHECK: declare hidden i32 @helper()
; RUN: ./llvm-extract -S -rfunc '^m' -recursive -keep-const-init in.bc | FileCheck %s --check-prefix=DEEP
; DEEP: @seven = hidden constant i32 7
; DEEP: define hidden i32 @helper()

; The two parts make the whole again.
; RUN: ./llvm-extract -func=helper in.bc -o part.bc && ./llvm-extract -delete -func=helper in.bc -o rest.bc
; RUN: ./llvm-link-22 part.bc rest.bc | exits 8 ./lli
; RUN: exits 8 ./lli -extra-module part.bc rest.bc

; RUN: not irmill extract -func=seven in.bc 2>&1 | FileCheck %s --check-prefix=ABSENT
; ABSENT: error: the module has no function named 'seven'

@seven = private constant i32 7

define i32 @main(i32 %count, ptr %words) {
  %base = call i32 @helper()
  %sum = add i32 %base, %count
  ret i32 %sum
}

define internal i32 @helper() {
  %base = load i32, ptr @seven, align 4
  ret i32 %base
}
