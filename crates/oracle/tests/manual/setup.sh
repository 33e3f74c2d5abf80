# shellcheck shell=bash
# Makes the files that the commands of the page $PAGE name, in the current folder.

mkdir ../bin
for name in irmill cargo-irmill irmill-cc irmill-c++; do ln -s "$IRMILL" "../bin/$name"; done
cp -r "$ROOT/examples" .

for name in program prog main old new kernel big f optimized-by-llvm; do cp examples/primes.ll $name.ll; done
echo 'define i32 @util() { ret i32 1 }' >util.ll
irmill as util.ll
echo 'int main(void) { return 0; }' | tee hello.c main.c >program.c

# The listing in a language on this page.
listing() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/p" "$ROOT/docs/$PAGE.md" | grep -v '^```'; }

project() {
  cargo init -q --vcs none --name shop
  printf 'hello:\ncheck: hello\n\t./hello\n' >Makefile
  printf 'cmake_minimum_required(VERSION 3.20)\nproject(hello)\nadd_executable(hello hello.c)\n' >CMakeLists.txt
}

case $PAGE in
README | builds | aarch64)
  project
  ;;
compiling)
  printf '#include <iostream>\nint main() { std::cout << "hello\\n"; }\n' >app.cpp
  echo 'fn main() { println!("hello"); }' >hello.rs
  irmill as util.ll -o blur.bc
  echo 'pub fn main() void { @import("std").debug.print("hello\n", .{}); }' >hello.zig
  printf 'print *, "hello"\nend\n' >hello.f90
  echo 'main = print (sum [1 .. 100 :: Int])' >Main.hs
  mkdir tools
  for name in opt llc; do ln -s "$IRMILL" tools/$name; done
  echo 'export void twice(uniform float x[], uniform int n) { foreach (i = 0 ... n) x[i] *= 2; }' >kernel.ispc
  ;;
debugging)
  project
  listing rust >src/main.rs
  listing cpp >stock.cpp
  ;;
filecheck | reading)
  mkdir tests
  printf '; RUN: opt -S -O2 %%s | FileCheck %%s\n; CHECK: ret i32 1\n' | cat - util.ll | tee test.ll >tests/one.ll
  ;;
reducer)
  echo 'define void @f() { call void @llvm.aarch64.hint(i32 1) ret void } declare void @llvm.aarch64.hint(i32)' >crash.ll
  # An optimizer may answer otherwise than the interpreter does.
  echo 'define i32 @main() { %a = add i32 1, 1 %b = call i1 @llvm.is.constant.i32(i32 %a) %c = zext i1 %b to i32 ret i32 %c }' >wrong.ll
  printf '#!/bin/sh\ngrep -q printf "$2"\n' >interesting.sh
  chmod +x interesting.sh
  ;;
search | browsing)
  mkdir -p llvm/test
  echo 'define i32 @f(ptr addrspace(1) %p, i32 %a, i32 %b) {
    %old = atomicrmw fadd ptr addrspace(1) %p, float 1.0 syncscope("agent") monotonic
    %less = icmp slt i32 %a, %b
    %least = select i1 %less, i32 %a, i32 %b
    ret i32 %least
  }' >llvm/test/good.ll
  echo 'define broken' >llvm/test/bad.ll
  ;;
esac
