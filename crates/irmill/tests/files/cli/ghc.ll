; GHC reads the version from the second line, and names passes as LLVM 15 did.
; RUN: irmill llc --version | sed -n 2p | FileCheck %s --check-prefix=VERSION
; RUN: irmill opt --version | sed -n 2p | FileCheck %s --check-prefix=VERSION
; VERSION: LLVM version 22.
; RUN: irmill opt -enable-tbaa -tbaa -relocation-model=static -mem2reg -globalopt -lower-expect %s | FileCheck %s
; RUN: irmill opt -O1 -globalopt -enable-tbaa -tbaa %s -o %t.bc
; RUN: irmill llc -O2 -enable-tbaa -relocation-model=static -mcpu=x86-64 -mattr=+sse2,+sse %t.bc -o %t.s
; CHECK-NOT: alloca
; CHECK: ret i64 %x

define ghccc i64 @f(i64 %x) {
  %slot = alloca i64
  store i64 %x, ptr %slot
  %y = load i64, ptr %slot
  ret i64 %y
}
