; RUN: irmill run --perf-map %s > %t.expected
; RUN: read process address < %t.expected && mv /tmp/perf-$process.map %t.map
; RUN: grep -x "$address [1-9a-f][0-9a-f]* helper" %t.map
; RUN: FileCheck %s < %t.map
; CHECK: helper
; CHECK-NEXT: main
; CHECK-NOT: format

@format = constant [8 x i8] c"%d %lx\0A\00"

declare i32 @getpid()
declare i32 @printf(ptr, ...)

define internal void @helper() {
  ret void
}

define i32 @main() {
  %process = call i32 @getpid()
  call i32 (ptr, ...) @printf(ptr @format, i32 %process, ptr @helper)
  ret i32 0
}
