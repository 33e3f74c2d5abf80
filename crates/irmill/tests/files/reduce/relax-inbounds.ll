; RUN: irmill reduce --delta-passes=instruction-flags --test FileCheck --test-arg %s --test-arg --input-file %s -o %t
; RUN: FileCheck --check-prefix=RESULT %s < %t
; CHECK: %q = getelementptr {{inbounds|nusw}}
; RESULT: %q = getelementptr nusw i8
define ptr @step(ptr %p, i64 %n) {
  %q = getelementptr inbounds nuw i8, ptr %p, i64 %n
  ret ptr %q
}
