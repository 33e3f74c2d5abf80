; RUN: irmill opt -passes=simplifycfg --verify-each %s | FileCheck %s
; CHECK: select i1 %c, i32 %a, i32 %b
; CHECK-NEXT: ret

define i32 @f(i1 %c, i32 %a, i32 %b) {
  br i1 %c, label %yes, label %no
yes:
  br label %join
no:
  br label %join
join:
  %x = phi i32 [ %a, %yes ], [ %b, %no ]
  ret i32 %x
}
