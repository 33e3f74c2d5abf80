; The source of typed-14.bc, for LLVM 14's llvm-as.
%pair = type { i64, i32 }

define void @make(%pair* sret(%pair) %out, %pair* byval(%pair) %in, i64 (i32)* %f) {
  %second = getelementptr inbounds %pair, %pair* %in, i32 0, i32 1
  call void asm "incl $0", "=*m"(i32* elementtype(i32) %second)
  %old = atomicrmw add i32* %second, i32 1 seq_cst
  %result = call i64 %f(i32 1)
  %first = bitcast %pair* %out to i64*
  store i64 %result, i64* %first
  ret void
}
