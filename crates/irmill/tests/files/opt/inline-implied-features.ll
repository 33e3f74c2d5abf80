; A caller has the features of its CPU, and those that every x86-64 has, without listing them.
; RUN: irmill opt -passes=inline %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

define i32 @needs_sse2(i32 %x) "target-features"="+sse,+sse2" {
  ret i32 %x
}

define i32 @needs_avx2(i32 %x) "target-features"="+avx,+avx2" {
  ret i32 %x
}

define i32 @needs_unknown(i32 %x) "target-features"="+amx-tile" {
  ret i32 %x
}

; CHECK-LABEL: @plain(
; CHECK-NEXT: call i32 @needs_avx2(i32 %x)
define i32 @plain(i32 %x) {
  %y = call i32 @needs_sse2(i32 %x)
  %z = call i32 @needs_avx2(i32 %y)
  ret i32 %z
}

; CHECK-LABEL: @modern(
; CHECK-NEXT: call i32 @needs_unknown(i32 %x)
define i32 @modern(i32 %x) "target-cpu"="x86-64-v3" {
  %y = call i32 @needs_avx2(i32 %x)
  %z = call i32 @needs_unknown(i32 %y)
  ret i32 %z
}

; CHECK-LABEL: @without_sse(
; CHECK-NEXT: call i32 @needs_sse2(i32 %x)
define i32 @without_sse(i32 %x) "target-features"="-sse" {
  %y = call i32 @needs_sse2(i32 %x)
  ret i32 %y
}
