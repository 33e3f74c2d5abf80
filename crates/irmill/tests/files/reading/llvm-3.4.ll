; RUN: irmill opt %s 2> warnings | FileCheck %s
; RUN: FileCheck %s --check-prefix=WARNING < warnings
; RUN: irmill upgrade %s -o new.ll && irmill opt new.ll | FileCheck %s
; RUN: irmill upgrade new.ll | cmp - new.ll
; RUN: grep '^ *;' %s > comments && grep '^ *;' new.ll | cmp - comments

; WARNING: warning: dropping debug info that is too old to convert

%pair = type { i32, i8* }

; CHECK: @text = private constant
@text = linker_private constant [3 x i8] c"%d\00"
; CHECK: @0 = internal global i32 7
internal global i32 7
; CHECK: @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
@llvm.global_ctors = appending global [1 x { i32, void ()* }] [{ i32, void ()* } { i32 1, void ()* @start }]
; CHECK: @folded = global i64 255
@folded = global i64 zext (i8 -1 to i64)
; CHECK: @other = internal alias void (), ptr @start
@other = alias internal void ()* @start

declare i32 @printf(i8* nocapture, ...)
declare i32 @personality(...)
declare i32 @llvm.ctlz.i32(i32) readnone
declare void @llvm.memcpy.p0i8.p0i8.i32(i8*, i8*, i32, i32, i1)
declare void @llvm.dbg.declare(metadata, metadata)

; CHECK-LABEL: define void @start() personality ptr @personality {
define void @start() {
  invoke void @other() to label %done unwind label %pad
pad:
  %caught = landingpad { i8*, i32 } personality i8* bitcast (i32 (...)* @personality to i8*)
          cleanup
  resume { i8*, i32 } %caught
done:
  ret void
}

; CHECK-LABEL: define i32 @memory(ptr byval(%pair) %p, ptr %to, ptr %print)
define i32 @memory(%pair* byval %p, i8* %to, i32 (i8*, ...)* %print) {
  call void @llvm.dbg.declare(metadata !{%pair* %p}, metadata !0), !dbg !1
; CHECK-NEXT: %field = getelementptr inbounds %pair, ptr %p, i32 0, i32 0
  %field = getelementptr inbounds %pair* %p, i32 0, i32 0
; CHECK-NEXT: %1 = load volatile i32, ptr %field{{$}}
  %1 = volatile load i32* %field, align 0, !dbg !1
; CHECK-NEXT: [[PAIR:%.*]] = cmpxchg ptr %field, i32 %1, i32 2 syncscope("singlethread") acq_rel acquire
; CHECK-NEXT: %old = extractvalue { i32, i1 } [[PAIR]], 0
  %old = cmpxchg i32* %field, i32 %1, i32 2 singlethread acq_rel
; CHECK-NEXT: %zeros = call i32 @llvm.ctlz.i32(i32 %old, i1 false)
  %zeros = call i32 @llvm.ctlz.i32(i32 %old)
; CHECK-NEXT: call void @llvm.memcpy.p0.p0.i32(ptr align 4 %to, ptr align 4 @text, i32 3, i1 false)
  call void @llvm.memcpy.p0i8.p0i8.i32(i8* %to, i8* bitcast ([3 x i8]* @text to i8*), i32 3, i32 4, i1 false)
; CHECK-NEXT: %direct = call i32 (ptr, ...) @printf(ptr %to, i32 %zeros)
  %direct = call i32 (i8*, ...)* @printf(i8* %to, i32 %zeros)
; CHECK-NEXT: %indirect = call i32 (ptr, ...) %print(ptr %to)
  %indirect = call i32 (i8*, ...)* %print(i8* %to)
; CHECK-NEXT: call void asm "", "=*m"(ptr elementtype(i32) %field)
  call void asm "", "=*m"(i32* %field)
; CHECK-NEXT: [[HALF:%.*]] = udiv i32 ptrtoint (ptr @text to i32), 2
; CHECK-NEXT: ret i32 [[HALF]]
  ret i32 udiv (i32 ptrtoint ([3 x i8]* @text to i32), i32 2)
}

; CHECK-LABEL: define void @labels() prologue i8 -112 {
; CHECK: "7":
define void @labels() prefix i8 -112 {
  br label %"7"
7:
  ret void
}

!0 = metadata !{i32 786688, metadata !"p"}
!1 = metadata !{i32 3, i32 0, metadata !0, null}
