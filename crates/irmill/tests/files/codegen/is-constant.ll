; The arm that `llvm.is.constant` rules out is not compiled, so it may call what does not exist.
; RUN: exits 7 irmill run -O0 %s
; RUN: irmill llc -O2 -filetype=obj %s -o %t.o && cc %t.o -o %t && exits 7 %t

declare i32 @only_for_constants()

define i32 @main(i32 %count) {
entry:
  %known = call i1 @llvm.is.constant.i32(i32 %count)
  br i1 %known, label %folded, label %exit
folded:
  %answer = call i32 @only_for_constants()
  br label %exit
exit:
  %status = phi i32 [ 7, %entry ], [ %answer, %folded ]
  ret i32 %status
}
