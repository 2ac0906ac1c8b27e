; RUN: %opt -passes=kiln-flatten-allocas -S %s | FileCheck %s
; RUN: %opt -passes=kiln-flatten-allocas %remarks %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: %opt -passes='kiln-flatten-allocas<max-registers=128;access-cost=1000>' -S %s \
; RUN:   | FileCheck %s --check-prefix=GENEROUS
target triple = "amdgcn-amd-amdhsa"

%pair = type { i32, i32 }
@table = addrspace(4) constant [3 x i32] [i32 10, i32 20, i32 30]
declare void @use(ptr addrspace(5))

; The copied bytes are frozen before they form lanes.
; REMARK-DAG: moved a local into 6 registers
; CHECK-LABEL: @selects_among_one_field(
; CHECK-NEXT: [[BYTES:%.*]] = load <24 x i8>
; CHECK-NEXT: freeze <24 x i8> [[BYTES]]
; CHECK: icmp eq i32 %i, 1
; CHECK: icmp eq i32 %i, 2
; CHECK-COUNT-2: select
; CHECK-NEXT: ret
define i32 @selects_among_one_field(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_flat_struct(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_flat_struct(ptr %in, i32 noundef %i) {
  %a = alloca { i32, i32, i32, i32 }, align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_nested_struct(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_nested_struct(ptr %in, i32 noundef %i) {
  %a = alloca { { float, float, float } }, align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 12, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_array_of_wrapped_arrays(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_array_of_wrapped_arrays(ptr %in, i32 noundef %i) {
  %a = alloca [4 x { [1 x i32] }], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_pairs_of_pairs(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_pairs_of_pairs(ptr %in, i32 noundef %i) {
  %a = alloca [1 x { %pair, %pair }], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_array_and_scalar(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_array_and_scalar(ptr %in, i32 noundef %i) {
  %a = alloca { [3 x float], float }, align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @takes_vector_leaves(
; CHECK-NOT: alloca
; CHECK: ret
define i32 @takes_vector_leaves(ptr %in, i32 noundef %i) {
  %a = alloca [2 x { <2 x float> }], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 16, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @folds_chain_of_geps(
; CHECK-NOT: alloca
; CHECK: add i32 %j, %i
define i32 @folds_chain_of_geps(ptr %in, i32 noundef %i, i32 noundef %j) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %row = getelementptr inbounds %pair, ptr addrspace(5) %a, i32 %i
  %back = getelementptr inbounds i8, ptr addrspace(5) %row, i32 -8
  %p = getelementptr inbounds %pair, ptr addrspace(5) %back, i32 %j
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; Without inbounds, 12 * i can wrap to any multiple of 4.
; CHECK-LABEL: @compares_bytes_when_offset_may_wrap(
; CHECK: [[KEY:%.*]] = mul i32 %i, 12
; CHECK: icmp eq i32 [[KEY]], 4
define i32 @compares_bytes_when_offset_may_wrap(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr [3 x i32], ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @freezes_index_that_may_be_undef(
; CHECK: [[KEY:%.*]] = freeze i32 %j
; CHECK: icmp eq i32 [[KEY]], 1
define i32 @freezes_index_that_may_be_undef(ptr %in, i32 noundef %i, i32 %j) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds %pair, ptr addrspace(5) %a, i32 %j
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @freezes_store_of_narrow_pieces(
; CHECK: freeze <4 x i8> %bytes
define i32 @freezes_store_of_narrow_pieces(ptr %in, i32 noundef %i, <4 x i8> %bytes) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  store <4 x i8> %bytes, ptr addrspace(5) %a
  %p = getelementptr inbounds %pair, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @splits_lanes_for_a_narrow_access(
; CHECK-NOT: alloca
; CHECK: select i1 {{.*}}, i16
define i16 @splits_lanes_for_a_narrow_access(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i16, ptr addrspace(5) %p, align 4
  ret i16 %r
}

; CHECK-LABEL: @expands_constant_copy_and_partial_memset(
; CHECK-NOT: alloca
; CHECK: select i1 {{.*}}, i32 20, i32 16843009
; CHECK: select i1 {{.*}}, i32 30,
define i32 @expands_constant_copy_and_partial_memset(i32 %i) {
  %a = alloca [3 x i32], addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr addrspace(4) @table, i64 12, i1 false)
  call void @llvm.memset(ptr addrspace(5) align 4 %a, i8 1, i64 4, i1 false)
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p
  ret i32 %r
}

; CHECK-LABEL: @holds_pointers_as_pointers(
; CHECK: select i1 {{.*}}, ptr %y, ptr %x
define ptr @holds_pointers_as_pointers(ptr %x, ptr %y, i32 %i) {
  %a = alloca { ptr, ptr }, addrspace(5)
  store ptr %x, ptr addrspace(5) %a
  %second = getelementptr inbounds i8, ptr addrspace(5) %a, i32 8
  store ptr %y, ptr addrspace(5) %second
  %p = getelementptr inbounds ptr, ptr addrspace(5) %a, i32 %i
  %r = load ptr, ptr addrspace(5) %p
  ret ptr %r
}

; REMARK-DAG: a pointer as data
; CHECK-LABEL: @keeps_pointers_read_as_numbers(
; CHECK-NEXT: alloca
define i64 @keeps_pointers_read_as_numbers(ptr %x, ptr %y, i32 %i) {
  %a = alloca { ptr, ptr }, addrspace(5)
  store ptr %x, ptr addrspace(5) %a
  %second = getelementptr inbounds i8, ptr addrspace(5) %a, i32 8
  store ptr %y, ptr addrspace(5) %second
  %p = getelementptr inbounds ptr, ptr addrspace(5) %a, i32 %i
  %r = load i64, ptr addrspace(5) %p
  ret i64 %r
}

; REMARK-DAG: it escapes
; CHECK-LABEL: @keeps_local_that_escapes(
; CHECK-NEXT: alloca
define i32 @keeps_local_that_escapes(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  call void @use(ptr addrspace(5) %a)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_local_whose_address_is_stored(
; CHECK-NEXT: alloca
define i32 @keeps_local_whose_address_is_stored(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  store ptr addrspace(5) %a, ptr %in
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_volatile_access(
; CHECK-NEXT: alloca
define i32 @keeps_volatile_access(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load volatile i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_atomic_access(
; CHECK-NEXT: alloca
define i32 @keeps_atomic_access(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load atomic i32, ptr addrspace(5) %p seq_cst, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_variable_length_memset(
; CHECK-NEXT: alloca
define i32 @keeps_variable_length_memset(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  call void @llvm.memset(ptr addrspace(5) %a, i8 0, i32 %i, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; REMARK-DAG: passes through a select or phi
; CHECK-LABEL: @keeps_chosen_address(
; CHECK-NEXT: alloca
define i32 @keeps_chosen_address(ptr %in, i32 noundef %i, i1 %c, ptr addrspace(5) %other) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %q = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %other
  store i32 0, ptr addrspace(5) %q
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; REMARK-DAG: an access lies outside it
; CHECK-LABEL: @keeps_access_out_of_bounds(
; CHECK-NEXT: alloca
define i32 @keeps_access_out_of_bounds(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %q = getelementptr i8, ptr addrspace(5) %a, i32 22
  store i32 0, ptr addrspace(5) %q, align 2
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_access_to_bits(
; CHECK-NEXT: alloca
define i1 @keeps_access_to_bits(ptr %in, i32 noundef %i) {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i1, ptr addrspace(5) %p, align 4
  ret i1 %r
}

; REMARK-DAG: it has padding
; CHECK-LABEL: @keeps_padded_records(
; CHECK-NEXT: alloca
define i32 @keeps_padded_records(ptr %in, i32 noundef %i) {
  %a = alloca [3 x { i32, i8 }], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; CHECK-LABEL: @keeps_leaves_smaller_than_their_slot(
; CHECK-NEXT: alloca
define i32 @keeps_leaves_smaller_than_their_slot(ptr %in, i32 noundef %i) {
  %a = alloca [6 x i24], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; REMARK-DAG: needs more registers
; CHECK-LABEL: @keeps_what_exceeds_the_budget(
; CHECK-NEXT: alloca
; GENEROUS-LABEL: @keeps_what_exceeds_the_budget(
; GENEROUS-NOT: alloca
; GENEROUS: ret
define i32 @keeps_what_exceeds_the_budget(ptr %in, i32 noundef %i) {
  %a = alloca [17 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 136, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; REMARK-DAG: the selects would cost more
; CHECK-LABEL: @keeps_what_costs_more_in_a_loop(
; CHECK: alloca
; GENEROUS-LABEL: @keeps_what_costs_more_in_a_loop(
; GENEROUS-NOT: alloca
; GENEROUS: ret
define i32 @keeps_what_costs_more_in_a_loop(ptr %in) {
entry:
  %a = alloca [16 x %pair], addrspace(5)
  br label %loop
loop:
  %i = load volatile i32, ptr %in
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  store i32 %i, ptr addrspace(5) %p
  %more = icmp ne i32 %i, 0
  br i1 %more, label %loop, label %exit
exit:
  %r = load i32, ptr addrspace(5) %a
  ret i32 %r
}

; CHECK-LABEL: @leaves_plain_array_to_the_back_end(
; CHECK-NEXT: alloca
define i32 @leaves_plain_array_to_the_back_end(<4 x i32> %x, i32 %i) {
  %a = alloca [4 x i32], addrspace(5)
  store <4 x i32> %x, ptr addrspace(5) %a, align 4
  %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %i
  %r = load i32, ptr addrspace(5) %p
  ret i32 %r
}

; CHECK-LABEL: @skips_optnone(
; CHECK-NEXT: alloca
define i32 @skips_optnone(ptr %in, i32 noundef %i) noinline optnone {
  %a = alloca [3 x %pair], align 4, addrspace(5)
  call void @llvm.memcpy(ptr addrspace(5) align 4 %a, ptr align 4 %in, i64 24, i1 false)
  %p = getelementptr inbounds [3 x %pair], ptr addrspace(5) %a, i32 0, i32 %i, i32 1
  %r = load i32, ptr addrspace(5) %p, align 4
  ret i32 %r
}

; The index is clamped, because the insertelement may later be speculated.
; CHECK-LABEL: @indexes_one_vector_when_index_is_uniform(
; CHECK-NOT: alloca
; CHECK: call i32 @llvm.umin.i32(i32 {{.*}}, i32 15)
; CHECK: insertelement <16 x i32> {{.*}}, i32 7, i32 %
; CHECK-NOT: select
; CHECK: ret
define i32 @indexes_one_vector_when_index_is_uniform(i32 inreg %i) {
  %a = alloca [8 x %pair], addrspace(5)
  call void @llvm.memset(ptr addrspace(5) %a, i8 0, i32 64, i1 false)
  %p = getelementptr inbounds %pair, ptr addrspace(5) %a, i32 %i, i32 1
  store i32 7, ptr addrspace(5) %p
  %q = getelementptr inbounds i8, ptr addrspace(5) %a, i32 12
  %r = load i32, ptr addrspace(5) %q
  ret i32 %r
}
