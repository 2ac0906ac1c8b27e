; A loop indexes an address space 7 pointer with a 64-bit counter, though offsets are 32 bits wide.
; The trip count fits in 32 bits, so the counter can be narrowed.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %rs = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i64 4096, i32 159744)
  %fat = addrspacecast ptr addrspace(8) %rs to ptr addrspace(7)
  %first = getelementptr float, ptr addrspace(7) %fat, i32 %t
  %n64 = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %acc = phi float [ 0.0, %entry ], [ %sum, %loop ]
  %p = getelementptr [64 x float], ptr addrspace(7) %first, i64 %i
  %x = load float, ptr addrspace(7) %p
  %sum = fadd float %acc, %x
  %i.next = add nuw i64 %i, 1
  %more = icmp ult i64 %i.next, %n64
  br i1 %more, label %loop, label %done
done:
  %dst = getelementptr inbounds float, ptr addrspace(1) %out, i32 %t
  store float %sum, ptr addrspace(1) %dst
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
