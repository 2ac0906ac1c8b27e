; RUN: %opt -passes=kiln-vector-idiom -S %s | FileCheck %s
; RUN: %opt -passes=kiln-vector-idiom %remarks %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: %opt -passes='kiln-vector-idiom<max-bytes=128>' -S %s | FileCheck %s --check-prefix=WIDE
; RUN: %opt -passes='kiln-vector-idiom<max-arms=2>' -S %s | FileCheck %s --check-prefix=TWO
target triple = "amdgcn-amd-amdhsa"

@ones = addrspace(4) constant [4 x i32] [i32 1, i32 1, i32 1, i32 1], align 16
@variable = addrspace(1) global [4 x i32] zeroinitializer, align 16
declare void @use(ptr addrspace(5))

; REMARK-DAG: gave each address that this copy chooses from an access of its own
; CHECK-LABEL: @selects_value_and_freezes_condition(
; CHECK-NEXT: [[C:%.*]] = freeze i1 %c
; CHECK-NEXT: [[V:%.*]] = select i1 [[C]], <4 x float> %x, <4 x float> %y
; CHECK-NEXT: store <4 x float> [[V]], ptr %out, align 16, !noalias
define void @selects_value_and_freezes_condition(ptr %out, i1 %c, <4 x float> %x, <4 x float> %y) {
  %a = alloca [4 x float], align 16, addrspace(5)
  %b = alloca [4 x float], align 16, addrspace(5)
  store <4 x float> %x, ptr addrspace(5) %a
  store <4 x float> %y, ptr addrspace(5) %b
  %p = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %b
  call void @llvm.memcpy(ptr align 16 %out, ptr addrspace(5) align 16 %p, i64 16, i1 false), !noalias !0
  ret void
}

; Unknown bytes are frozen before they form lanes.
; CHECK-LABEL: @branches_when_arm_is_only_aligned(
; CHECK-NEXT: br i1 %c, label %[[READ:.*]], label
; CHECK: [[READ]]:
; CHECK-NEXT: [[BYTES:%.*]] = load <16 x i8>, ptr %in, align 16
; CHECK-NEXT: freeze <16 x i8> [[BYTES]]
; CHECK: phi <4 x i32>
define void @branches_when_arm_is_only_aligned(ptr %out, ptr align 16 %in, i1 noundef %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr align 16 %out, ptr align 16 %p, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: @speculates_when_arm_is_dereferenceable_and_aligned(
; CHECK-NOT: br
; CHECK: select i1 %c, <4 x i32> {{.*}}, <4 x i32> splat (i32 1)
define void @speculates_when_arm_is_dereferenceable_and_aligned(ptr %out, ptr align 16 dereferenceable(16) %in, i1 noundef %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr align 16 %out, ptr align 16 %p, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: @branches_when_arm_is_one_byte_short(
; CHECK-NEXT: br i1 %c
define void @branches_when_arm_is_one_byte_short(ptr %out, ptr align 16 dereferenceable(15) %in, i1 noundef %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr align 16 %out, ptr align 16 %p, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: @branches_when_arm_is_underaligned(
; CHECK-NEXT: br i1 %c
define void @branches_when_arm_is_underaligned(ptr %out, ptr align 4 dereferenceable(16) %in, i1 noundef %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr align 16 %out, ptr align 16 %p, i64 16, i1 false)
  ret void
}

; CHECK-LABEL: @never_stores_speculatively(
; CHECK-NOT: store
; CHECK: br i1 %c, label %[[OUT:.*]], label
; CHECK: [[OUT]]:
; CHECK-NEXT: store <4 x i32> splat (i32 1), ptr %out
; CHECK-NOT: store
; CHECK: ret
define <4 x i32> @never_stores_speculatively(ptr align 16 dereferenceable(16) %out, i1 noundef %c) {
  %a = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = select i1 %c, ptr %out, ptr %flat
  call void @llvm.memcpy(ptr align 16 %p, ptr addrspace(4) align 16 @ones, i64 16, i1 false)
  %r = load <4 x i32>, ptr addrspace(5) %a
  ret <4 x i32> %r
}

; CHECK-LABEL: @speculative_load_drops_promises(
; CHECK: load i32, ptr %in, align 4{{$}}
define i32 @speculative_load_drops_promises(ptr align 4 dereferenceable(4) %in, i1 %c) {
  %a = alloca i32, addrspace(5)
  store i32 1, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = select i1 %c, ptr %in, ptr %flat
  %r = load i32, ptr %p, !noundef !{}
  ret i32 %r
}

; CHECK-LABEL: @lanes_are_no_wider_than_what_was_stored(
; CHECK: select i1 %c, <4 x i8> <i8 7, i8 poison, i8 0, i8 0>, <4 x i8> %y
define void @lanes_are_no_wider_than_what_was_stored(ptr %out, i1 noundef %c, <4 x i8> %y) {
  %a = alloca i32, addrspace(5)
  %b = alloca i32, addrspace(5)
  store <4 x i8> <i8 7, i8 poison, i8 0, i8 0>, ptr addrspace(5) %a
  store <4 x i8> %y, ptr addrspace(5) %b
  %p = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %b
  call void @llvm.memcpy(ptr align 4 %out, ptr addrspace(5) align 4 %p, i64 4, i1 false)
  ret void
}

; CHECK-LABEL: @freezes_bytes_copied_into_an_arm(
; CHECK-NEXT: [[BYTES:%.*]] = load <16 x i8>, ptr %in
; CHECK-NEXT: freeze <16 x i8> [[BYTES]]
define void @freezes_bytes_copied_into_an_arm(ptr %out, ptr %in, i1 %c) {
  %a = alloca [4 x i32], addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = select i1 %c, ptr %flat, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr align 4 %out, ptr align 4 %p, i64 16, i1 false)
  ret void
}

; A local that holds a pointer is not read as numbers, so each arm keeps the original call.
; CHECK-LABEL: @keeps_pointers_and_memmove(
; CHECK-NOT: {{ptrtoint|memcpy}}
; CHECK: call void @llvm.memmove.p0.p0.i64(ptr align 8 %out, ptr align 8 %in
; CHECK-NOT: {{ptrtoint|memcpy}}
; CHECK: store ptr %held
define void @keeps_pointers_and_memmove(ptr %out, ptr %in, ptr %held, i1 %c) {
  %a = alloca ptr, addrspace(5)
  store ptr %held, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = select i1 %c, ptr %in, ptr %flat
  call void @llvm.memmove(ptr align 8 %out, ptr align 8 %p, i64 8, i1 false)
  ret void
}

; CHECK-LABEL: @reads_on_the_edges_of_a_phi(
; CHECK: left:
; CHECK-NEXT: load i32, ptr %in
; CHECK: phi i32 [ {{.*}}, %left ], [ 5, %entry ]
define i32 @reads_on_the_edges_of_a_phi(ptr %in, i1 %c) {
entry:
  %a = alloca i32, addrspace(5)
  store i32 5, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  br i1 %c, label %left, label %join
left:
  br label %join
join:
  %p = phi ptr [ %in, %left ], [ %flat, %entry ]
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @read_stays_behind_a_store(
; CHECK-NOT: load
; CHECK: store i32 9, ptr %in
; CHECK: load i32
define i32 @read_stays_behind_a_store(ptr %in, i1 %c) {
entry:
  %a = alloca i32, addrspace(5)
  store i32 5, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  br i1 %c, label %left, label %join
left:
  br label %join
join:
  %p = phi ptr [ %in, %left ], [ %flat, %entry ]
  store i32 9, ptr %in
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @unproven_read_stays_off_a_critical_edge(
; CHECK-NOT: load
; CHECK: join:
; CHECK: load i32
define i32 @unproven_read_stays_off_a_critical_edge(ptr %in, i1 %c) {
entry:
  %a = alloca i32, addrspace(5)
  store i32 5, ptr addrspace(5) %a
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  br i1 %c, label %left, label %join
left:
  br label %join
join:
  %p = phi ptr [ %flat, %left ], [ %in, %entry ]
  %r = load i32, ptr %p
  ret i32 %r
}

; CHECK-LABEL: @nested_choice(
; CHECK-NOT: alloca
; CHECK: ret void
; TWO-LABEL: @nested_choice(
; TWO-NEXT: alloca
define void @nested_choice(ptr %out, i1 %c, i1 %d, <8 x i32> %x) {
  %a = alloca [8 x i32], align 16, addrspace(5)
  store <8 x i32> %x, ptr addrspace(5) %a, align 16
  %a8 = getelementptr i8, ptr addrspace(5) %a, i32 8
  %a16 = getelementptr i8, ptr addrspace(5) %a, i32 16
  %inner = select i1 %d, ptr addrspace(5) %a8, ptr addrspace(5) %a16
  %p = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %inner
  call void @llvm.memcpy(ptr align 4 %out, ptr addrspace(5) align 4 %p, i64 16, i1 false)
  ret void
}

; REMARK-DAG: stays in memory: its offset is not a constant
; CHECK-LABEL: @keeps_pointer_that_a_loop_advances(
; CHECK: phi ptr addrspace(5)
define void @keeps_pointer_that_a_loop_advances(ptr %out, i1 %c) {
entry:
  %a = alloca [16 x i32], addrspace(5)
  br label %loop
loop:
  %p = phi ptr addrspace(5) [ %a, %entry ], [ %next, %loop ]
  call void @llvm.memcpy(ptr %out, ptr addrspace(5) %p, i64 16, i1 false)
  %next = getelementptr i8, ptr addrspace(5) %p, i32 16
  br i1 %c, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_volatile_copy(
; CHECK: @llvm.memcpy{{.*}} %p, i64 16, i1 true)
define void @keeps_volatile_copy(ptr %out, ptr %in, i1 %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr %out, ptr %p, i64 16, i1 true)
  ret void
}

; CHECK-LABEL: @keeps_atomic_load(
; CHECK: load atomic i32, ptr %p
define i32 @keeps_atomic_load(ptr %in, i1 %c) {
  %a = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = select i1 %c, ptr %in, ptr %flat
  %r = load atomic i32, ptr %p seq_cst, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_variable_length(
; CHECK: @llvm.memcpy{{.*}} %p, i64 %n
define void @keeps_variable_length(ptr %out, ptr %in, i1 %c, i64 %n) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr %out, ptr %p, i64 %n, i1 false)
  ret void
}

; CHECK-LABEL: @keeps_choice_of_globals(
; CHECK: @llvm.memcpy{{.*}} %p, i64 16
define void @keeps_choice_of_globals(ptr %out, ptr %in, i1 %c) {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(1) @variable to ptr)
  call void @llvm.memcpy(ptr %out, ptr %p, i64 16, i1 false)
  ret void
}

; REMARK-DAG: stays in memory: it escapes
; CHECK-LABEL: @keeps_local_that_escapes(
; CHECK: @llvm.memcpy{{.*}} %p, i64 16
define void @keeps_local_that_escapes(ptr %out, ptr addrspace(5) %in, i1 %c) {
  %a = alloca [4 x i32], addrspace(5)
  call void @use(ptr addrspace(5) %a)
  %p = select i1 %c, ptr addrspace(5) %in, ptr addrspace(5) %a
  call void @llvm.memcpy(ptr %out, ptr addrspace(5) %p, i64 16, i1 false)
  ret void
}

; REMARK-DAG: stays in memory: an access exceeds max-bytes
; CHECK-LABEL: @keeps_copy_over_max_bytes(
; CHECK: @llvm.memcpy{{.*}} %p, i64 68
; WIDE-LABEL: @keeps_copy_over_max_bytes(
; WIDE-NOT: alloca
; WIDE: store <17 x i32>
define void @keeps_copy_over_max_bytes(ptr %out, ptr addrspace(5) %in, i1 %c) {
  %a = alloca [17 x i32], addrspace(5)
  call void @llvm.memset(ptr addrspace(5) align 4 %a, i8 0, i64 68, i1 false)
  %p = select i1 %c, ptr addrspace(5) %in, ptr addrspace(5) %a
  call void @llvm.memcpy(ptr align 4 %out, ptr addrspace(5) align 4 %p, i64 68, i1 false)
  ret void
}

; CHECK-LABEL: @skips_optnone(
; CHECK: @llvm.memcpy{{.*}} %p, i64 16
define void @skips_optnone(ptr %out, ptr %in, i1 %c) noinline optnone {
  %p = select i1 %c, ptr %in, ptr addrspacecast (ptr addrspace(4) @ones to ptr)
  call void @llvm.memcpy(ptr %out, ptr %p, i64 16, i1 false)
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
