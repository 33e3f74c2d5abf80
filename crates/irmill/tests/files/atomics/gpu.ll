; RUN: irmill opt -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -passes=atomic-expand --remarks %s 2> %t | FileCheck %s
; RUN: FileCheck --check-prefix=REMARK %s < %t
; RUN: irmill opt -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -atomic-expand %s | FileCheck --check-prefix=NEWER %s
; RUN: not irmill opt -mtriple=amdgcn-amd-amdhsa -mcpu=gfx9000 -atomic-expand %s 2>&1 | FileCheck --check-prefix=CPU %s
; CPU: unknown CPU 'gfx9000'; the known ones are {{.*}}gfx90a

; CHECK-LABEL: @sum(
; CHECK: load atomic volatile float, ptr addrspace(1) %p syncscope("agent") monotonic
; CHECK: atomicrmw.start:
; CHECK: %loaded = phi float
; CHECK: %new = fadd float %loaded, %v
; CHECK: cmpxchg volatile ptr addrspace(1) %p, i32 {{.*}} syncscope("agent") acq_rel acquire, align 4, !amdgpu.no.remote.memory
; NEWER-LABEL: @sum(
; NEWER-NEXT: atomicrmw volatile fadd
; REMARK: gpu.ll:[[@LINE+2]]:3: remark: `atomicrmw fadd` becomes a compare-and-swap loop: {{.*}}`!amdgpu.no.fine.grained.memory` would keep it native
define float @sum(ptr addrspace(1) %p, float %v) {
  %old = atomicrmw volatile fadd ptr addrspace(1) %p, float %v syncscope("agent") acq_rel, !amdgpu.no.remote.memory !0
  ret float %old
}

; CHECK-LABEL: @maybe_private(
; CHECK: call i1 @llvm.amdgcn.is.private(ptr %p)
; CHECK: load i64, ptr addrspace(5)
; CHECK: atomicrmw add ptr %p, i64 1 seq_cst{{.*}} !noalias.addrspace
; CHECK: phi i64
define i64 @maybe_private(ptr %p) {
  %old = atomicrmw add ptr %p, i64 1 seq_cst
  ret i64 %old
}

!0 = !{}
