; RUN: %opt -passes=kiln-lower-strided-buffers -S %s | FileCheck %s --implicit-check-not='addrspace(9) %'
; RUN: %opt -O0 %s | llc -O0 -mcpu=gfx90a | FileCheck %s --check-prefix=ASM
; RUN: %opt -O2 %s | llc -O2 -mcpu=gfx1100 | FileCheck %s --check-prefix=ASM
; ASM: buffer_load_{{.*}} idxen
; ASM: buffer_store_{{.*}} idxen
target triple = "amdgcn-amd-amdhsa"

declare ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9), i32)

; CHECK-LABEL: @cast_starts_at_zero(
; CHECK: buffer.load.i32(ptr addrspace(8) %r, i32 0, i32 0, i32 0, i32 0), !nontemporal
define float @cast_starts_at_zero(ptr addrspace(8) inreg %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = load float, ptr addrspace(9) %p, !nontemporal !{i32 1}
  ret float %x
}

; CHECK-LABEL: @index_and_offset_are_independent(
; CHECK: buffer.store.i32({{.*}}, ptr addrspace(8) %r, i32 %i, i32 12, i32 0, i32 0)
define void @index_and_offset_are_independent(ptr addrspace(8) inreg %r, i32 %i) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %a = getelementptr i32, ptr addrspace(9) %p, i32 1
  %b = call ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9) %a, i32 7)
  %c = call ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9) %b, i32 %i)
  %d = getelementptr i64, ptr addrspace(9) %c, i64 1
  store i32 1, ptr addrspace(9) %d
  ret void
}

; CHECK-LABEL: @select_freezes_its_condition(
; CHECK: [[C:%.*]] = freeze i1 %c
; CHECK-NEXT: select i1 [[C]], i32 0, i32 3
; CHECK-NEXT: select i1 [[C]], i32 4, i32 0
define void @select_freezes_its_condition(ptr addrspace(8) inreg %r, i1 %c) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %a = getelementptr i32, ptr addrspace(9) %p, i32 1
  %b = call ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9) %p, i32 3)
  %q = select i1 %c, ptr addrspace(9) %a, ptr addrspace(9) %b
  store i8 1, ptr addrspace(9) %q
  ret void
}

; CHECK-LABEL: @phi_carries_the_offset(
; CHECK: phi i32
; CHECK-NEXT: [[OFFSET:%.*]] = phi i32 [ 0, %entry ], [ [[NEXT:%.*]], %loop ]
; CHECK: [[NEXT]] = add i32 [[OFFSET]], 2
define void @phi_carries_the_offset(ptr addrspace(8) inreg %r) {
entry:
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  br label %loop
loop:
  %q = phi ptr addrspace(9) [ %p, %entry ], [ %next, %loop ]
  %x = load i16, ptr addrspace(9) %q
  %next = getelementptr i16, ptr addrspace(9) %q, i32 1
  %more = icmp ne i16 %x, 0
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @splits_wide_access(
; CHECK: buffer.load.v4i32({{.*}}, i32 0, i32 0, i32 0, i32 0)
; CHECK: buffer.load.v2i32({{.*}}, i32 0, i32 16, i32 0, i32 0)
define <3 x ptr> @splits_wide_access(ptr addrspace(8) inreg %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = load <3 x ptr>, ptr addrspace(9) %p, align 8
  ret <3 x ptr> %x
}

; CHECK-LABEL: @splits_underaligned_access(
; CHECK-COUNT-2: buffer.store.i16(
define void @splits_underaligned_access(ptr addrspace(8) inreg %r, float %x) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  store float %x, ptr addrspace(9) %p, align 2
  ret void
}

; CHECK-LABEL: @freezes_bytes_stored_as_a_word(
; CHECK: freeze <4 x i8> %x
define void @freezes_bytes_stored_as_a_word(ptr addrspace(8) inreg %r, <4 x i8> %x) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  store <4 x i8> %x, ptr addrspace(9) %p, align 4
  ret void
}

; CHECK-LABEL: @lowers_variable_in_optnone_function(
; CHECK-NOT: alloca
; CHECK: buffer.store.i32(
define void @lowers_variable_in_optnone_function(ptr addrspace(8) inreg %r) noinline optnone {
  %variable = alloca ptr addrspace(9), addrspace(5)
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  store ptr addrspace(9) %p, ptr addrspace(5) %variable
  %q = load ptr addrspace(9), ptr addrspace(5) %variable
  store i32 1, ptr addrspace(9) %q
  ret void
}
