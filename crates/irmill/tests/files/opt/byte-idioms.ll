; RUN: irmill opt -passes=byte-idioms,adce --verify-each --remarks %s 2>%t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s <%t

target triple = "x86_64-unknown-linux-gnu"

; REMARK: in @swap, {{.*}} recognized
; CHECK-LABEL: @swap
; CHECK: @llvm.bswap.i32(i32 %x)
; CHECK-NOT: or i32
define i32 @swap(i32 %x) {
  %a = shl i32 %x, 24
  %b.low = and i32 %x, 65280
  %b = shl i32 %b.low, 8
  %c.high = lshr i32 %x, 8
  %c = and i32 %c.high, 65280
  %d = lshr i32 %x, 24
  %ab = or i32 %a, %b
  %cd = or i32 %c, %d
  %all = or i32 %ab, %cd
  ret i32 %all
}

; CHECK-LABEL: @reverse
; CHECK: @llvm.bitreverse.i8(i8 %x)
define i8 @reverse(i8 %x) {
  %a = shl i8 %x, 4
  %b = lshr i8 %x, 4
  %y = or i8 %a, %b
  %c.in = and i8 %y, 51
  %c = shl i8 %c.in, 2
  %d.in = lshr i8 %y, 2
  %d = and i8 %d.in, 51
  %z = or i8 %c, %d
  %e.in = and i8 %z, 85
  %e = shl i8 %e.in, 1
  %f.in = lshr i8 %z, 1
  %f = and i8 %f.in, 85
  %all = or i8 %e, %f
  ret i8 %all
}

; CHECK-LABEL: @read_big_endian
; CHECK: load i16, ptr %p, align 1
; CHECK: @llvm.bswap.i16
define i32 @read_big_endian(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %first = load i8, ptr %p
  %second = load i8, ptr %q
  %wide = zext i8 %first to i32
  %high = shl i32 %wide, 8
  %low = zext i8 %second to i32
  %all = or i32 %high, %low
  ret i32 %all
}

; CHECK-LABEL: @store_between
; CHECK-NOT: load i16
define i16 @store_between(ptr %p, ptr %other) {
  %q = getelementptr i8, ptr %p, i64 1
  %first = load i8, ptr %p
  store i16 0, ptr %other
  %second = load i8, ptr %q
  %low = zext i8 %first to i16
  %wide = zext i8 %second to i16
  %high = shl i16 %wide, 8
  %all = or i16 %high, %low
  ret i16 %all
}

; CHECK-LABEL: @write_little_endian
; CHECK-NOT: store i8
; CHECK: store i16 %x, ptr %p, align 1
define void @write_little_endian(ptr %p, i16 %x) {
  %q = getelementptr i8, ptr %p, i64 1
  %low = trunc i16 %x to i8
  %shifted = lshr i16 %x, 8
  %high = trunc i16 %shifted to i8
  store i8 %low, ptr %p
  store i8 %high, ptr %q
  ret void
}
