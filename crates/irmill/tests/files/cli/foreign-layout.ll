; Passes lay out types as the target does, whatever the module says.
; RUN: irmill run -O2 %s
; RUN: irmill run -O0 --verify-each %s

target datalayout = "e-m:e-i64:32-f80:32-n8:16:32:64-S128"

; This names a function that inlining removes.
@marker = internal global i32 1, section "markers", !associated !{ptr @second}

define internal i64 @second(ptr byval({i8, i64}) %pair) alwaysinline {
  %field = getelementptr {i8, i64}, ptr %pair, i32 0, i32 1
  %value = load volatile i64, ptr %field
  ret i64 %value
}

define i32 @main() {
  %pair = alloca {i8, i64}
  %field = getelementptr {i8, i64}, ptr %pair, i32 0, i32 1
  store volatile i64 u0x700000007, ptr %field
  %seen = call i64 @second(ptr byval({i8, i64}) %pair)
  %differs = icmp ne i64 %seen, u0x700000007
  %status = zext i1 %differs to i32
  ret i32 %status
}
