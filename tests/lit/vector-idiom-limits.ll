; RUN: %opt -passes=kiln-vector-idiom -S %s | FileCheck %s
; RUN: %opt -passes='kiln-vector-idiom<max-accesses=1>' -S %s | FileCheck %s --check-prefix=FEW
target triple = "amdgcn-amd-amdhsa"

declare void @g() convergent
declare void @use(ptr addrspace(5))

; CHECK-LABEL: @keeps_an_offset_off_a_descriptor(
; CHECK-NOT: getelementptr i8, ptr addrspace(8)
; CHECK: ret
define i32 @keeps_an_offset_off_a_descriptor(ptr addrspace(8) inreg %r, ptr addrspace(8) inreg %s, i1 %c, i1 %d) {
  %a = alloca [4 x i32], align 4, addrspace(5)
  %b = alloca [4 x i32], align 4, addrspace(5)
  %r7 = addrspacecast ptr addrspace(8) %r to ptr addrspace(7)
  %s7 = addrspacecast ptr addrspace(8) %s to ptr addrspace(7)
  %r16 = getelementptr i8, ptr addrspace(7) %r7, i32 16
  %src = select i1 %c, ptr addrspace(7) %r16, ptr addrspace(7) %s7
  %dst = select i1 %d, ptr addrspace(5) %a, ptr addrspace(5) %b
  call void @llvm.memcpy.p5.p7.i32(ptr addrspace(5) align 4 %dst, ptr addrspace(7) align 4 %src, i32 16, i1 false)
  %v = load i32, ptr addrspace(5) %a
  ret i32 %v
}

; CHECK-LABEL: @keeps_a_choice_that_is_cast_to_one_arms_space(
; CHECK: load i32, ptr addrspace(1) %p1
; Defined when %c is false: %p is then a global address.
define i32 @keeps_a_choice_that_is_cast_to_one_arms_space(ptr addrspace(1) %g, i1 %c, i32 %i, <4 x i32> %x) {
  %a = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> %x, ptr addrspace(5) %a
  %e = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  store i32 9, ptr addrspace(5) %e
  %af = addrspacecast ptr addrspace(5) %a to ptr
  %gf = addrspacecast ptr addrspace(1) %g to ptr
  %p = select i1 %c, ptr %af, ptr %gf
  %p1 = addrspacecast ptr %p to ptr addrspace(1)
  %v = load i32, ptr addrspace(1) %p1
  ret i32 %v
}

; CHECK-LABEL: @keeps_a_function_with_convergence_tokens(
; CHECK: store i32 1, ptr addrspace(5) %p
define i32 @keeps_a_function_with_convergence_tokens(i1 %c, ptr addrspace(5) %o) convergent {
  %a = alloca i32, align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %a
  %p = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %o
  store i32 1, ptr addrspace(5) %p
  %t = call token @llvm.experimental.convergence.entry()
  call void @g() [ "convergencectrl"(token %t) ]
  %v = load i32, ptr addrspace(5) %a
  ret i32 %v
}

; CHECK-LABEL: @keeps_a_late_alloca_in_the_entry_block(
; CHECK-NEXT: %late = alloca
; CHECK-NOT: store
; CHECK: ret
; FEW-LABEL: @keeps_a_late_alloca_in_the_entry_block(
; FEW: %a = alloca
define i32 @keeps_a_late_alloca_in_the_entry_block(i1 %c) {
  %a = alloca i32, align 4, addrspace(5)
  %b = alloca i32, align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %b
  store i32 0, ptr addrspace(5) %a
  %p = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %b
  store i32 1, ptr addrspace(5) %p
  %late = alloca [8 x i32], align 4, addrspace(5)
  call void @use(ptr addrspace(5) %late)
  %v = load i32, ptr addrspace(5) %a
  ret i32 %v
}
