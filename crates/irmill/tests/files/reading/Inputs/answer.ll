; The .bc files beside this one are made from it by `llvm-as` of the version in their names.
%pair = type { i32, i8* }

@format = private constant [4 x i8] c"%d\0A\00"
@cell = global %pair { i32 40, i8* getelementptr ([4 x i8], [4 x i8]* @format, i64 0, i64 0) }

declare i32 @printf(i8* nocapture, ...)

define i32 @main() {
entry:
  %start = load i32, i32* getelementptr (%pair, %pair* @cell, i64 0, i32 0), !range !0
  br label %loop
loop:
  %n = phi i32 [ %start, %entry ], [ %next, %loop ]
  %next = add nsw i32 %n, 1
  %done = icmp eq i32 %next, 42
  br i1 %done, label %exit, label %loop
exit:
  %text = load i8*, i8** getelementptr (%pair, %pair* @cell, i64 0, i32 1)
  call i32 (i8*, ...) @printf(i8* %text, i32 %next)
  ret i32 0
}

!0 = !{i32 0, i32 100}
