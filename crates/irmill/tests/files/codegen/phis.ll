; Phis take their values at once: cycles, a value needed after its phi moves on, and duplicate edges.
; RUN: bash %S/Inputs/every-way.sh %s

declare void @check(i32, i64, i64)

define i64 @rotate(i64 %rounds) {
entry:
  br label %loop
loop:
  %a = phi i64 [1, %entry], [%b, %loop]
  %b = phi i64 [2, %entry], [%c, %loop]
  %c = phi i64 [3, %entry], [%a, %loop]
  %x = phi i128 [4, %entry], [%y, %loop]
  %y = phi i128 [5, %entry], [%x, %loop]
  %n = phi i64 [0, %entry], [%next, %loop]
  %next = add i64 %n, 1
  %again = icmp ult i64 %next, %rounds
  br i1 %again, label %loop, label %done
done:
  %low = trunc i128 %x to i64
  %d1 = mul i64 %a, 1000
  %d2 = mul i64 %c, 100
  %d3 = mul i64 %low, 10
  %s1 = add i64 %d1, %d2
  %s2 = add i64 %s1, %d3
  %s3 = add i64 %s2, %n
  ret i64 %s3
}

define i64 @duplicates(i32 %x, i64 %v) {
entry:
  switch i32 %x, label %other [i32 1, label %join
                               i32 2, label %join]
other:
  %same = icmp eq i32 %x, 3
  br i1 %same, label %join, label %join
join:
  %r = phi i64 [%v, %entry], [%v, %entry], [9, %other], [9, %other]
  ret i64 %r
}

define i64 @computed(i1 %first) {
entry:
  %to = select i1 %first, ptr blockaddress(@computed, %one), ptr blockaddress(@computed, %two)
  indirectbr ptr %to, [label %one, label %two]
one:
  br label %two
two:
  %r = phi i64 [2, %entry], [1, %one]
  ret i64 %r
}

@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@relative, %far) to i64),
                                         i64 ptrtoint (ptr blockaddress(@relative, %near) to i64)) to i32)

define i64 @relative() {
  %distance = load i32, ptr @distance
  %to = getelementptr i8, ptr blockaddress(@relative, %near), i32 %distance
  indirectbr ptr %to, [label %near, label %far]
near:
  ret i64 1
far:
  ret i64 2
}

define i32 @main() {
  %r5 = call i64 @relative()
  call void @check(i32 5, i64 %r5, i64 2)
  %r1 = call i64 @rotate(i64 2)
  call void @check(i32 1, i64 %r1, i64 2151)
  %r2 = call i64 @duplicates(i32 2, i64 7)
  call void @check(i32 2, i64 %r2, i64 7)
  %r3 = call i64 @duplicates(i32 4, i64 7)
  call void @check(i32 3, i64 %r3, i64 9)
  %r4 = call i64 @computed(i1 false)
  call void @check(i32 4, i64 %r4, i64 2)
  ret i32 0
}
