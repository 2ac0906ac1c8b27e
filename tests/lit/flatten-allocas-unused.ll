; In a module with kernels, a function that nothing uses is not made to grow.
; RUN: %opt -passes=kiln-flatten-allocas -S -pass-remarks-missed=kiln %s 2>&1 | FileCheck %s
; CHECK: no kernel calls this function
target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: @unused(
; CHECK-NEXT: alloca
define i32 @unused(<2 x i32> %x, i32 %i) {
  %a = alloca { [8 x i32] }, align 8, addrspace(5)
  store <2 x i32> %x, ptr addrspace(5) %a
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p
  ret i32 %r
}

; CHECK-LABEL: @called(
; CHECK-NOT: alloca
define i32 @called(<2 x i32> %x, i32 %i) {
  %a = alloca { [8 x i32] }, align 8, addrspace(5)
  store <2 x i32> %x, ptr addrspace(5) %a
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p
  ret i32 %r
}

define amdgpu_kernel void @kernel(<2 x i32> %x, i32 %i) {
  call i32 @called(<2 x i32> %x, i32 %i)
  ret void
}
