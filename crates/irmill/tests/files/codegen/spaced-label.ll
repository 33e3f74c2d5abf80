; A numbered label may have a space before its direction.
; RUN: exits 3 irmill run %s

define i32 @main() {
  %count = call i32 asm inteldialect "xor $0, $0\0A2: inc $0\0Acmp $0, 3\0Ajb 2 b\0Ajmp 2 f\0Aud2\0A2:", "=r,~{flags}"()
  ret i32 %count
}
