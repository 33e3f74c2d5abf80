; Accesses keep their order around the intrinsics that touch memory, and constants stay constants.
; RUN: irmill llc -O0 %s -o - | FileCheck %s
; RUN: irmill opt -O2 -S %s | irmill llc -O2 -o - | FileCheck %s

target triple = "aarch64-unknown-linux-gnu"

; CHECK-LABEL: around_a_store:
; CHECK: ldr{{s?}}b
; CHECK: st2 {{.*}}v28.8b, v29.8b
; CHECK: ldr{{s?}}b
define i32 @around_a_store(ptr %p, <8 x i8> %v) {
  %before = load i8, ptr %p
  call void @llvm.aarch64.neon.st2.v8i8.p0(<8 x i8> %v, <8 x i8> %v, ptr %p)
  %wide = sext i8 %before to i32
  %after = load i8, ptr %p
  %also = sext i8 %after to i32
  %difference = sub i32 %wide, %also
  ret i32 %difference
}

; CHECK-LABEL: around_a_load:
; CHECK: strb
; CHECK: ld2 {{.*}}v28.8b, v29.8b
; CHECK: strb
define <8 x i8> @around_a_load(ptr %p) {
  store i8 1, ptr %p
  %pair = call { <8 x i8>, <8 x i8> } @llvm.aarch64.neon.ld2.v8i8.p0(ptr %p)
  store i8 2, ptr %p
  %second = extractvalue { <8 x i8>, <8 x i8> } %pair, 1
  ret <8 x i8> %second
}

; CHECK-LABEL: two_counts:
; CHECK-DAG: sqshrn {{.*}}, #3
; CHECK-DAG: sqshrn {{.*}}, #4
define <8 x i8> @two_counts(i1 %c, <8 x i16> %v) {
  br i1 %c, label %three, label %four
three:
  %a = call <8 x i8> @llvm.aarch64.neon.sqshrn.v8i8(<8 x i16> %v, i32 3)
  br label %done
four:
  %b = call <8 x i8> @llvm.aarch64.neon.sqshrn.v8i8(<8 x i16> %v, i32 4)
  br label %done
done:
  %r = phi <8 x i8> [ %a, %three ], [ %b, %four ]
  ret <8 x i8> %r
}

; CHECK-LABEL: system_registers:
; CHECK: mrs {{x[0-9]+}}, {{tpidr_el0|TPIDR_EL0}}
; CHECK: msr {{fpsr|FPSR}}, x
; CHECK: msr {{dit|DIT}}, #1
define void @system_registers() {
  %thread = call i64 @llvm.read_volatile_register.i64(metadata !{!"3:3:13:0:2"})
  call void @llvm.write_register.i64(metadata !{!"fpsr"}, i64 %thread)
  call void @llvm.write_register.i64(metadata !{!"dit"}, i64 1)
  ret void
}

declare void @llvm.aarch64.neon.st2.v8i8.p0(<8 x i8>, <8 x i8>, ptr) memory(argmem: readwrite) nounwind willreturn
declare { <8 x i8>, <8 x i8> } @llvm.aarch64.neon.ld2.v8i8.p0(ptr) memory(argmem: read) nounwind willreturn
declare <8 x i8> @llvm.aarch64.neon.sqshrn.v8i8(<8 x i16>, i32) memory(none) nounwind willreturn
