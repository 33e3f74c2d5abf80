; AVX-512 intrinsics on random bits, compiled to AVX2. Each hash is what a CPU with the real
; instruction gives.
; RUN: irmill run -O0 %s | FileCheck %s
; RUN: irmill run -O2 %s | FileCheck %s
@format = constant [8 x i8] c"%016lx\0A\00"
@input = global [24 x i64] zeroinitializer
@result = global [8 x i64] zeroinitializer, align 64
declare i32 @printf(ptr, ...)

define void @show() noinline {
start:
  br label %loop
loop:
  %i = phi i64 [ 0, %start ], [ %next, %loop ]
  %hash = phi i64 [ 0, %start ], [ %mixed, %loop ]
  %at = getelementptr i64, ptr @result, i64 %i
  %word = load i64, ptr %at
  %scaled = mul i64 %hash, 6364136223846793005
  %mixed = add i64 %scaled, %word
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 8
  br i1 %more, label %loop, label %end
end:
  call i32 (ptr, ...) @printf(ptr @format, i64 %mixed)
  ret void
}

define i32 @main() "min-legal-vector-width"="512" "target-features"="+avx512bw,+avx512dq,+avx512vl,+avx512vbmi,+avx512ifma,+avx512vnni,+vaes,+vpclmulqdq" {
start:
  br label %fill
fill:
  %i = phi i64 [ 0, %start ], [ %next, %fill ]
  %seed = phi i64 [ 1, %start ], [ %random, %fill ]
  %scaled = mul i64 %seed, 6364136223846793005
  %random = add i64 %scaled, 1442695040888963407
  %at = getelementptr i64, ptr @input, i64 %i
  store volatile i64 %random, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 24
  br i1 %more, label %fill, label %run
run:
  %p0 = getelementptr i8, ptr @input, i64 0
  %p1 = getelementptr i8, ptr @input, i64 64
  %p2 = getelementptr i8, ptr @input, i64 128
  %a0.0 = load <64 x i8>, ptr %p0, align 1
  %a0.1 = load <64 x i8>, ptr %p1, align 1
  %v0 = call <64 x i8> @llvm.x86.avx512.pshuf.b.512(<64 x i8> %a0.0, <64 x i8> %a0.1)
  store <64 x i8> %v0, ptr @result
  call void @show()
  ; CHECK: 14f8ea5925b4c625
  %a1.0 = load <32 x i16>, ptr %p0, align 1
  %a1.1 = load <32 x i16>, ptr %p1, align 1
  %v1 = call <16 x i32> @llvm.x86.avx512.pmaddw.d.512(<32 x i16> %a1.0, <32 x i16> %a1.1)
  store <16 x i32> %v1, ptr @result
  call void @show()
  ; CHECK: eb4d0ccfe1324f86
  %a2.0 = load <64 x i8>, ptr %p0, align 1
  %a2.1 = load <64 x i8>, ptr %p1, align 1
  %v2 = call <32 x i16> @llvm.x86.avx512.pmaddubs.w.512(<64 x i8> %a2.0, <64 x i8> %a2.1)
  store <32 x i16> %v2, ptr @result
  call void @show()
  ; CHECK: bc07bed446b06056
  %a3.0 = load <64 x i8>, ptr %p0, align 1
  %a3.1 = load <64 x i8>, ptr %p1, align 1
  %v3 = call <8 x i64> @llvm.x86.avx512.psad.bw.512(<64 x i8> %a3.0, <64 x i8> %a3.1)
  store <8 x i64> %v3, ptr @result
  call void @show()
  ; CHECK: 4913de49880e8e93
  %a4.0 = load <32 x i16>, ptr %p0, align 1
  %a4.1 = load <32 x i16>, ptr %p1, align 1
  %v4 = call <32 x i16> @llvm.x86.avx512.pmul.hr.sw.512(<32 x i16> %a4.0, <32 x i16> %a4.1)
  store <32 x i16> %v4, ptr @result
  call void @show()
  ; CHECK: 689f60f77301e2ed
  %a5.0 = load <32 x i16>, ptr %p0, align 1
  %a5.1 = load <32 x i16>, ptr %p1, align 1
  %v5 = call <32 x i16> @llvm.x86.avx512.pmulh.w.512(<32 x i16> %a5.0, <32 x i16> %a5.1)
  store <32 x i16> %v5, ptr @result
  call void @show()
  ; CHECK: d7a5aed445e7f427
  %a6.0 = load <32 x i16>, ptr %p0, align 1
  %a6.1 = load <32 x i16>, ptr %p1, align 1
  %v6 = call <32 x i16> @llvm.x86.avx512.pmulhu.w.512(<32 x i16> %a6.0, <32 x i16> %a6.1)
  store <32 x i16> %v6, ptr @result
  call void @show()
  ; CHECK: 281e4db860d0b6b9
  %a7.0 = load <32 x i16>, ptr %p0, align 1
  %a7.1 = load <32 x i16>, ptr %p1, align 1
  %v7 = call <32 x i16> @llvm.x86.avx512.pavg.w.512(<32 x i16> %a7.0, <32 x i16> %a7.1)
  store <32 x i16> %v7, ptr @result
  call void @show()
  ; CHECK: 81b276acbc0ca5c4
  %a8.0 = load <64 x i8>, ptr %p0, align 1
  %a8.1 = load <64 x i8>, ptr %p1, align 1
  %v8 = call <64 x i8> @llvm.x86.avx512.pavg.b.512(<64 x i8> %a8.0, <64 x i8> %a8.1)
  store <64 x i8> %v8, ptr @result
  call void @show()
  ; CHECK: d17da267ae7cfc44
  %a9.0 = load <32 x i16>, ptr %p0, align 1
  %a9.1 = load <32 x i16>, ptr %p1, align 1
  %v9 = call <64 x i8> @llvm.x86.avx512.packsswb.512(<32 x i16> %a9.0, <32 x i16> %a9.1)
  store <64 x i8> %v9, ptr @result
  call void @show()
  ; CHECK: 048729cec680485c
  %a10.0 = load <32 x i16>, ptr %p0, align 1
  %a10.1 = load <32 x i16>, ptr %p1, align 1
  %v10 = call <64 x i8> @llvm.x86.avx512.packuswb.512(<32 x i16> %a10.0, <32 x i16> %a10.1)
  store <64 x i8> %v10, ptr @result
  call void @show()
  ; CHECK: c6276e6b2c4b8edc
  %a11.0 = load <16 x i32>, ptr %p0, align 1
  %a11.1 = load <16 x i32>, ptr %p1, align 1
  %v11 = call <32 x i16> @llvm.x86.avx512.packssdw.512(<16 x i32> %a11.0, <16 x i32> %a11.1)
  store <32 x i16> %v11, ptr @result
  call void @show()
  ; CHECK: 7e93f6f8f5d399bd
  %a12.0 = load <16 x i32>, ptr %p0, align 1
  %a12.1 = load <16 x i32>, ptr %p1, align 1
  %v12 = call <32 x i16> @llvm.x86.avx512.packusdw.512(<16 x i32> %a12.0, <16 x i32> %a12.1)
  store <32 x i16> %v12, ptr @result
  call void @show()
  ; CHECK: c7de93ede1aa99bd
  %a13.0 = load <32 x i16>, ptr %p0, align 1
  %v13 = call <32 x i16> @llvm.x86.avx512.pslli.w.512(<32 x i16> %a13.0, i32 7)
  store <32 x i16> %v13, ptr @result
  call void @show()
  ; CHECK: 7902801cb7475200
  %a14.0 = load <32 x i16>, ptr %p0, align 1
  %r14.1 = load <32 x i16>, ptr %p1, align 1
  %a14.1 = and <32 x i16> %r14.1, splat (i16 31)
  %v14 = call <32 x i16> @llvm.x86.avx512.psllv.w.512(<32 x i16> %a14.0, <32 x i16> %a14.1)
  store <32 x i16> %v14, ptr @result
  call void @show()
  ; CHECK: 7857c59aa2f1d858
  %a15.0 = load <32 x i16>, ptr %p0, align 1
  %v15 = call <32 x i16> @llvm.x86.avx512.psll.w.512(<32 x i16> %a15.0, <8 x i16> <i16 5, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0>)
  store <32 x i16> %v15, ptr @result
  call void @show()
  ; CHECK: 884cb21450fc5480
  %a16.0 = load <32 x i16>, ptr %p0, align 1
  %v16 = call <32 x i16> @llvm.x86.avx512.psrli.w.512(<32 x i16> %a16.0, i32 7)
  store <32 x i16> %v16, ptr @result
  call void @show()
  ; CHECK: 9bb14af7fc19113c
  %a17.0 = load <32 x i16>, ptr %p0, align 1
  %r17.1 = load <32 x i16>, ptr %p1, align 1
  %a17.1 = and <32 x i16> %r17.1, splat (i16 31)
  %v17 = call <32 x i16> @llvm.x86.avx512.psrlv.w.512(<32 x i16> %a17.0, <32 x i16> %a17.1)
  store <32 x i16> %v17, ptr @result
  call void @show()
  ; CHECK: 99aa5ce66afb44da
  %a18.0 = load <32 x i16>, ptr %p0, align 1
  %v18 = call <32 x i16> @llvm.x86.avx512.psrl.w.512(<32 x i16> %a18.0, <8 x i16> <i16 5, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0>)
  store <32 x i16> %v18, ptr @result
  call void @show()
  ; CHECK: 7ed088f7e9bd6faa
  %a19.0 = load <32 x i16>, ptr %p0, align 1
  %v19 = call <32 x i16> @llvm.x86.avx512.psrai.w.512(<32 x i16> %a19.0, i32 7)
  store <32 x i16> %v19, ptr @result
  call void @show()
  ; CHECK: 6f6f55c9f50a2b3c
  %a20.0 = load <32 x i16>, ptr %p0, align 1
  %r20.1 = load <32 x i16>, ptr %p1, align 1
  %a20.1 = and <32 x i16> %r20.1, splat (i16 31)
  %v20 = call <32 x i16> @llvm.x86.avx512.psrav.w.512(<32 x i16> %a20.0, <32 x i16> %a20.1)
  store <32 x i16> %v20, ptr @result
  call void @show()
  ; CHECK: 2b5a27205ee543e7
  %a21.0 = load <32 x i16>, ptr %p0, align 1
  %v21 = call <32 x i16> @llvm.x86.avx512.psra.w.512(<32 x i16> %a21.0, <8 x i16> <i16 5, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0, i16 0>)
  store <32 x i16> %v21, ptr @result
  call void @show()
  ; CHECK: a0336933caa8d7aa
  %a22.0 = load <16 x i32>, ptr %p0, align 1
  %v22 = call <16 x i32> @llvm.x86.avx512.pslli.d.512(<16 x i32> %a22.0, i32 7)
  store <16 x i32> %v22, ptr @result
  call void @show()
  ; CHECK: a72b380af1495200
  %a23.0 = load <16 x i32>, ptr %p0, align 1
  %r23.1 = load <16 x i32>, ptr %p1, align 1
  %a23.1 = and <16 x i32> %r23.1, splat (i32 63)
  %v23 = call <16 x i32> @llvm.x86.avx512.psllv.d.512(<16 x i32> %a23.0, <16 x i32> %a23.1)
  store <16 x i32> %v23, ptr @result
  call void @show()
  ; CHECK: 465d5acd5ff9d380
  %a24.0 = load <16 x i32>, ptr %p0, align 1
  %v24 = call <16 x i32> @llvm.x86.avx512.psll.d.512(<16 x i32> %a24.0, <4 x i32> <i32 5, i32 0, i32 0, i32 0>)
  store <16 x i32> %v24, ptr @result
  call void @show()
  ; CHECK: d8a4584b3c525480
  %a25.0 = load <16 x i32>, ptr %p0, align 1
  %v25 = call <16 x i32> @llvm.x86.avx512.psrli.d.512(<16 x i32> %a25.0, i32 7)
  store <16 x i32> %v25, ptr @result
  call void @show()
  ; CHECK: b4deb319ad293d3c
  %a26.0 = load <16 x i32>, ptr %p0, align 1
  %r26.1 = load <16 x i32>, ptr %p1, align 1
  %a26.1 = and <16 x i32> %r26.1, splat (i32 63)
  %v26 = call <16 x i32> @llvm.x86.avx512.psrlv.d.512(<16 x i32> %a26.0, <16 x i32> %a26.1)
  store <16 x i32> %v26, ptr @result
  call void @show()
  ; CHECK: 1ac271331a0289ff
  %a27.0 = load <16 x i32>, ptr %p0, align 1
  %v27 = call <16 x i32> @llvm.x86.avx512.psrl.d.512(<16 x i32> %a27.0, <4 x i32> <i32 5, i32 0, i32 0, i32 0>)
  store <16 x i32> %v27, ptr @result
  call void @show()
  ; CHECK: 02e3d8b3e1251faa
  %a28.0 = load <16 x i32>, ptr %p0, align 1
  %v28 = call <16 x i32> @llvm.x86.avx512.psrai.d.512(<16 x i32> %a28.0, i32 7)
  store <16 x i32> %v28, ptr @result
  call void @show()
  ; CHECK: 17e52ffca5293d3c
  %a29.0 = load <16 x i32>, ptr %p0, align 1
  %r29.1 = load <16 x i32>, ptr %p1, align 1
  %a29.1 = and <16 x i32> %r29.1, splat (i32 63)
  %v29 = call <16 x i32> @llvm.x86.avx512.psrav.d.512(<16 x i32> %a29.0, <16 x i32> %a29.1)
  store <16 x i32> %v29, ptr @result
  call void @show()
  ; CHECK: 81aa88c1463a1a86
  %a30.0 = load <16 x i32>, ptr %p0, align 1
  %v30 = call <16 x i32> @llvm.x86.avx512.psra.d.512(<16 x i32> %a30.0, <4 x i32> <i32 5, i32 0, i32 0, i32 0>)
  store <16 x i32> %v30, ptr @result
  call void @show()
  ; CHECK: 9a005ab3c1251faa
  %a31.0 = load <8 x i64>, ptr %p0, align 1
  %v31 = call <8 x i64> @llvm.x86.avx512.pslli.q.512(<8 x i64> %a31.0, i32 7)
  store <8 x i64> %v31, ptr @result
  call void @show()
  ; CHECK: 1a99a6fcf1495200
  %a32.0 = load <8 x i64>, ptr %p0, align 1
  %r32.1 = load <8 x i64>, ptr %p1, align 1
  %a32.1 = and <8 x i64> %r32.1, splat (i64 127)
  %v32 = call <8 x i64> @llvm.x86.avx512.psllv.q.512(<8 x i64> %a32.0, <8 x i64> %a32.1)
  store <8 x i64> %v32, ptr @result
  call void @show()
  ; CHECK: 49e16a2c5ff9d380
  %a33.0 = load <8 x i64>, ptr %p0, align 1
  %v33 = call <8 x i64> @llvm.x86.avx512.psll.q.512(<8 x i64> %a33.0, <2 x i64> <i64 5, i64 0>)
  store <8 x i64> %v33, ptr @result
  call void @show()
  ; CHECK: 06a669bf3c525480
  %a34.0 = load <8 x i64>, ptr %p0, align 1
  %v34 = call <8 x i64> @llvm.x86.avx512.psrli.q.512(<8 x i64> %a34.0, i32 7)
  store <8 x i64> %v34, ptr @result
  call void @show()
  ; CHECK: d078ee3795293d3c
  %a35.0 = load <8 x i64>, ptr %p0, align 1
  %r35.1 = load <8 x i64>, ptr %p1, align 1
  %a35.1 = and <8 x i64> %r35.1, splat (i64 127)
  %v35 = call <8 x i64> @llvm.x86.avx512.psrlv.q.512(<8 x i64> %a35.0, <8 x i64> %a35.1)
  store <8 x i64> %v35, ptr @result
  call void @show()
  ; CHECK: 1a648cdc18e5fc87
  %a36.0 = load <8 x i64>, ptr %p0, align 1
  %v36 = call <8 x i64> @llvm.x86.avx512.psrl.q.512(<8 x i64> %a36.0, <2 x i64> <i64 5, i64 0>)
  store <8 x i64> %v36, ptr @result
  call void @show()
  ; CHECK: 57a68e6b81251faa
  %a37.0 = load <8 x i64>, ptr %p0, align 1
  %v37 = call <8 x i64> @llvm.x86.avx512.psrai.q.512(<8 x i64> %a37.0, i32 7)
  store <8 x i64> %v37, ptr @result
  call void @show()
  ; CHECK: ce78ee3795293d3c
  %a38.0 = load <8 x i64>, ptr %p0, align 1
  %r38.1 = load <8 x i64>, ptr %p1, align 1
  %a38.1 = and <8 x i64> %r38.1, splat (i64 127)
  %v38 = call <8 x i64> @llvm.x86.avx512.psrav.q.512(<8 x i64> %a38.0, <8 x i64> %a38.1)
  store <8 x i64> %v38, ptr @result
  call void @show()
  ; CHECK: ec627eb2a28b248a
  %a39.0 = load <8 x i64>, ptr %p0, align 1
  %v39 = call <8 x i64> @llvm.x86.avx512.psra.q.512(<8 x i64> %a39.0, <2 x i64> <i64 5, i64 0>)
  store <8 x i64> %v39, ptr @result
  call void @show()
  ; CHECK: 4fa68e6b81251faa
  %a40.0 = load <4 x i64>, ptr %p0, align 1
  %v40 = call <4 x i64> @llvm.x86.avx512.psrai.q.256(<4 x i64> %a40.0, i32 200)
  store <4 x i64> %v40, ptr @result
  call void @show()
  ; CHECK: 99b1a6ca722ae19f
  %a41.0 = load <8 x i16>, ptr %p0, align 1
  %r41.1 = load <8 x i16>, ptr %p1, align 1
  %a41.1 = and <8 x i16> %r41.1, splat (i16 31)
  %v41 = call <8 x i16> @llvm.x86.avx512.psrav.w.128(<8 x i16> %a41.0, <8 x i16> %a41.1)
  store <8 x i16> %v41, ptr @result
  call void @show()
  ; CHECK: bd9e7d9dc8ef07c6
  %a42.0 = load <8 x i64>, ptr %p0, align 1
  %a42.1 = load <8 x i64>, ptr %p1, align 1
  %a42.2 = load <8 x i64>, ptr %p2, align 1
  %v42 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a42.0, <8 x i64> %a42.1, <8 x i64> %a42.2, i32 150)
  store <8 x i64> %v42, ptr @result
  call void @show()
  ; CHECK: f32f2cbbaa22ddc4
  %a43.0 = load <8 x i64>, ptr %p0, align 1
  %a43.1 = load <8 x i64>, ptr %p1, align 1
  %a43.2 = load <8 x i64>, ptr %p2, align 1
  %v43 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a43.0, <8 x i64> %a43.1, <8 x i64> %a43.2, i32 202)
  store <8 x i64> %v43, ptr @result
  call void @show()
  ; CHECK: 230967461ec0e3cc
  %a44.0 = load <8 x i64>, ptr %p0, align 1
  %a44.1 = load <8 x i64>, ptr %p1, align 1
  %a44.2 = load <8 x i64>, ptr %p2, align 1
  %v44 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a44.0, <8 x i64> %a44.1, <8 x i64> %a44.2, i32 232)
  store <8 x i64> %v44, ptr @result
  call void @show()
  ; CHECK: 753002a88854aa74
  %a45.0 = load <8 x i64>, ptr %p0, align 1
  %a45.1 = load <8 x i64>, ptr %p1, align 1
  %a45.2 = load <8 x i64>, ptr %p2, align 1
  %v45 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a45.0, <8 x i64> %a45.1, <8 x i64> %a45.2, i32 1)
  store <8 x i64> %v45, ptr @result
  call void @show()
  ; CHECK: 748ceb7ad32ce96c
  %a46.0 = load <8 x i64>, ptr %p0, align 1
  %a46.1 = load <8 x i64>, ptr %p1, align 1
  %a46.2 = load <8 x i64>, ptr %p2, align 1
  %v46 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a46.0, <8 x i64> %a46.1, <8 x i64> %a46.2, i32 255)
  store <8 x i64> %v46, ptr @result
  call void @show()
  ; CHECK: 6574808725910b28
  %a47.0 = load <8 x i64>, ptr %p0, align 1
  %a47.1 = load <8 x i64>, ptr %p1, align 1
  %a47.2 = load <8 x i64>, ptr %p2, align 1
  %v47 = call <8 x i64> @llvm.x86.avx512.pternlog.q.512(<8 x i64> %a47.0, <8 x i64> %a47.1, <8 x i64> %a47.2, i32 23)
  store <8 x i64> %v47, ptr @result
  call void @show()
  ; CHECK: f0447dde9d3c60b4
  %a48.0 = load <4 x i32>, ptr %p0, align 1
  %a48.1 = load <4 x i32>, ptr %p1, align 1
  %a48.2 = load <4 x i32>, ptr %p2, align 1
  %v48 = call <4 x i32> @llvm.x86.avx512.pternlog.d.128(<4 x i32> %a48.0, <4 x i32> %a48.1, <4 x i32> %a48.2, i32 120)
  store <4 x i32> %v48, ptr @result
  call void @show()
  ; CHECK: 518b120585983db1
  %a56.0 = load <16 x float>, ptr %p0, align 1
  %a56.1 = load <16 x i32>, ptr %p1, align 1
  %v56 = call <16 x float> @llvm.x86.avx512.vpermilvar.ps.512(<16 x float> %a56.0, <16 x i32> %a56.1)
  store <16 x float> %v56, ptr @result
  call void @show()
  ; CHECK: 31e3208eae2b9d70
  %a57.0 = load <8 x double>, ptr %p0, align 1
  %a57.1 = load <8 x i64>, ptr %p1, align 1
  %v57 = call <8 x double> @llvm.x86.avx512.vpermilvar.pd.512(<8 x double> %a57.0, <8 x i64> %a57.1)
  store <8 x double> %v57, ptr @result
  call void @show()
  ; CHECK: d6c5eaa717889a0c
  %a58.0 = load <8 x i64>, ptr %p0, align 1
  %a58.1 = load <8 x i64>, ptr %p1, align 1
  %a58.2 = load <8 x i64>, ptr %p2, align 1
  %v58 = call <8 x i64> @llvm.x86.avx512.vpmadd52l.uq.512(<8 x i64> %a58.0, <8 x i64> %a58.1, <8 x i64> %a58.2)
  store <8 x i64> %v58, ptr @result
  call void @show()
  ; CHECK: 5f4dbad53f0e80b0
  %a59.0 = load <8 x i64>, ptr %p0, align 1
  %a59.1 = load <8 x i64>, ptr %p1, align 1
  %a59.2 = load <8 x i64>, ptr %p2, align 1
  %v59 = call <8 x i64> @llvm.x86.avx512.vpmadd52h.uq.512(<8 x i64> %a59.0, <8 x i64> %a59.1, <8 x i64> %a59.2)
  store <8 x i64> %v59, ptr @result
  call void @show()
  ; CHECK: eb8a0f308c3eacdb
  %a60.0 = load <16 x i32>, ptr %p0, align 1
  %a60.1 = load <64 x i8>, ptr %p1, align 1
  %a60.2 = load <64 x i8>, ptr %p2, align 1
  %v60 = call <16 x i32> @llvm.x86.avx512.vpdpbusd.512(<16 x i32> %a60.0, <64 x i8> %a60.1, <64 x i8> %a60.2)
  store <16 x i32> %v60, ptr @result
  call void @show()
  ; CHECK: e33fd0f266cc2d3a
  %a61.0 = load <16 x i32>, ptr %p0, align 1
  %a61.1 = load <64 x i8>, ptr %p1, align 1
  %a61.2 = load <64 x i8>, ptr %p2, align 1
  %v61 = call <16 x i32> @llvm.x86.avx512.vpdpbusds.512(<16 x i32> %a61.0, <64 x i8> %a61.1, <64 x i8> %a61.2)
  store <16 x i32> %v61, ptr @result
  call void @show()
  ; CHECK: e33fd0f266cc2d3a
  %a62.0 = load <16 x i32>, ptr %p0, align 1
  %a62.1 = load <32 x i16>, ptr %p1, align 1
  %a62.2 = load <32 x i16>, ptr %p2, align 1
  %v62 = call <16 x i32> @llvm.x86.avx512.vpdpwssd.512(<16 x i32> %a62.0, <32 x i16> %a62.1, <32 x i16> %a62.2)
  store <16 x i32> %v62, ptr @result
  call void @show()
  ; CHECK: 2d64a220713d8cc7
  %a63.0 = load <16 x i32>, ptr %p0, align 1
  %a63.1 = load <32 x i16>, ptr %p1, align 1
  %a63.2 = load <32 x i16>, ptr %p2, align 1
  %v63 = call <16 x i32> @llvm.x86.avx512.vpdpwssds.512(<16 x i32> %a63.0, <32 x i16> %a63.1, <32 x i16> %a63.2)
  store <16 x i32> %v63, ptr @result
  call void @show()
  ; CHECK: 6e92d70f6f94e2d6
  %a64.0 = load <64 x i8>, ptr %p0, align 1
  %a64.1 = load <64 x i8>, ptr %p1, align 1
  %v64 = call <64 x i8> @llvm.x86.avx512.pmultishift.qb.512(<64 x i8> %a64.0, <64 x i8> %a64.1)
  store <64 x i8> %v64, ptr @result
  call void @show()
  ; CHECK: ef6f22d3cba76ff0
  %a65.0 = load <8 x double>, ptr %p0, align 1
  %a65.1 = load <8 x double>, ptr %p1, align 1
  %v65 = call <8 x double> @llvm.x86.avx512.add.pd.512(<8 x double> %a65.0, <8 x double> %a65.1, i32 4)
  store <8 x double> %v65, ptr @result
  call void @show()
  ; CHECK: 6ca59198e7eaf9dc
  %a66.0 = load <8 x double>, ptr %p0, align 1
  %a66.1 = load <8 x double>, ptr %p1, align 1
  %v66 = call <8 x double> @llvm.x86.avx512.sub.pd.512(<8 x double> %a66.0, <8 x double> %a66.1, i32 4)
  store <8 x double> %v66, ptr @result
  call void @show()
  ; CHECK: 8c1862baa345db3c
  %a67.0 = load <8 x double>, ptr %p0, align 1
  %a67.1 = load <8 x double>, ptr %p1, align 1
  %v67 = call <8 x double> @llvm.x86.avx512.mul.pd.512(<8 x double> %a67.0, <8 x double> %a67.1, i32 4)
  store <8 x double> %v67, ptr @result
  call void @show()
  ; CHECK: 0f93a184ed9230ee
  %a68.0 = load <8 x double>, ptr %p0, align 1
  %a68.1 = load <8 x double>, ptr %p1, align 1
  %v68 = call <8 x double> @llvm.x86.avx512.div.pd.512(<8 x double> %a68.0, <8 x double> %a68.1, i32 4)
  store <8 x double> %v68, ptr @result
  call void @show()
  ; CHECK: 38a4c2aab03fa0e4
  %a69.0 = load <8 x double>, ptr %p0, align 1
  %a69.1 = load <8 x double>, ptr %p1, align 1
  %v69 = call <8 x double> @llvm.x86.avx512.min.pd.512(<8 x double> %a69.0, <8 x double> %a69.1, i32 4)
  store <8 x double> %v69, ptr @result
  call void @show()
  ; CHECK: 0d236bfdd00da5c4
  %a70.0 = load <8 x double>, ptr %p0, align 1
  %a70.1 = load <8 x double>, ptr %p1, align 1
  %v70 = call <8 x double> @llvm.x86.avx512.max.pd.512(<8 x double> %a70.0, <8 x double> %a70.1, i32 4)
  store <8 x double> %v70, ptr @result
  call void @show()
  ; CHECK: 0d236bfdd00da5c4
  ret i32 0
}
