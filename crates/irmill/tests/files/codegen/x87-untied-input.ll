; RUN: irmill run -O0 %s
; RUN: irmill run -O2 %s

target triple = "x86_64-unknown-linux-gnu"
; The input in st(0) is replaced by the output. Nothing is left to pop.
define x86_fp80 @root(x86_fp80 %x) noinline {
  %r = call x86_fp80 asm "fsqrt", "={st},{st}"(x86_fp80 %x)
  ret x86_fp80 %r
}
; Returns the stack-fault and invalid bits of the status word: 0 is right.
define i32 @main() {
  %r = call x86_fp80 @root(x86_fp80 0xK40018000000000000000)
  %s = call i16 asm sideeffect "fnstsw $0", "={ax}"()
  %m = and i16 %s, 65
  %z = zext i16 %m to i32
  ret i32 %z
}
