; One line of work: the benchmark's small AMDGPU module.
source_filename = "kernel.ll"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @twice(ptr addrspace(1) %data) "target-cpu"="gfx90a" {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr inbounds float, ptr addrspace(1) %data, i32 %i
  %x = load float, ptr addrspace(1) %p, align 4
  %y = fadd float %x, %x
  store float %y, ptr addrspace(1) %p, align 4
  ret void
}
