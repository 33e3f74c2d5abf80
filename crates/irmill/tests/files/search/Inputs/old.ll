define i32 @f(i32 %a, i32 addrspace(1)* %p) {
  %b = load i32 addrspace(1)* %p
  %less = icmp slt i32 %a, %b
  %min = select i1 %less, i32 %a, i32 %b
  %max = select i1 %less, i32 %b, i32 %a
  ret i32 %min
}
