; The values between the cases still reach the default, though the join has no phi.
; RUN: irmill opt -passes=switch-to-lookup %s | exits 1 irmill run --interpret

define i32 @is_odd(i32 %x) {
  switch i32 %x, label %odd [ i32 0, label %even i32 2, label %even i32 4, label %even ]
even:
  ret i32 0
odd:
  ret i32 1
}

define i32 @main() {
  %x = call i32 @is_odd(i32 3)
  ret i32 %x
}
