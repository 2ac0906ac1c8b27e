; RUN: %opt -passes=kiln-narrow-buffer-iv -S %s | FileCheck %s
; RUN: %opt -passes=kiln-narrow-buffer-iv %remarks %s 2>&1 | FileCheck %s --check-prefix=REMARK
; RUN: %opt -passes='kiln-narrow-buffer-iv<max-operations=1>' -S %s | FileCheck %s --check-prefix=FEW
target triple = "amdgcn-amd-amdhsa"

; REMARK-DAG: narrowed the counter
; CHECK-LABEL: @narrows_and_drops_flags(
; CHECK: %i = phi i32
; CHECK-NEXT: [[INDEX:%.*]] = mul i32 %i, 3
; CHECK-NEXT: getelementptr i32, ptr addrspace(7) %buffer, i32 [[INDEX]]
; CHECK: add i32 %i, 1
; CHECK: icmp ult i32
; FEW-LABEL: @narrows_and_drops_flags(
; FEW: %i = phi i64
define void @narrows_and_drops_flags(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @signed_range_keeps_signed_test(
; CHECK: icmp slt i32
define void @signed_range_keeps_signed_test(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = sext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ -5, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @unsigned_range_makes_test_unsigned(
; CHECK: icmp ult i32
define void @unsigned_range_makes_test_unsigned(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw nsw i64 %i, 1
  %more = icmp slt i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; REMARK-DAG: may not fit in 32 bits
; CHECK-LABEL: @keeps_bound_of_33_bits(
; CHECK: %i = phi i64
define void @keeps_bound_of_33_bits(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = add i64 4294967296, 0
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_step_that_may_pass_32_bits(
; CHECK: %i = phi i64
define void @keeps_step_that_may_pass_32_bits(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw i64 %i, 2
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; REMARK-DAG: reads its upper half
; CHECK-LABEL: @keeps_counter_that_is_stored(
; CHECK: %i = phi i64
define void @keeps_counter_that_is_stored(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  store i64 %i, ptr addrspace(7) %buffer
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_right_shift(
; CHECK: %i = phi i64
define void @keeps_right_shift(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %half = lshr i64 %i, 1
  %low = trunc i64 %half to i32
  store i32 %low, ptr addrspace(7) %buffer
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_shift_by_32(
; CHECK: %i = phi i64
define void @keeps_shift_by_32(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %high = shl i64 %i, 32
  %low = trunc i64 %high to i32
  store i32 %low, ptr addrspace(7) %buffer
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_trunc_to_33_bits(
; CHECK: %i = phi i64
define void @keeps_trunc_to_33_bits(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %low = trunc i64 %i to i33
  store i33 %low, ptr addrspace(7) %buffer
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_index_of_global_pointer(
; CHECK: %i = phi i64
define void @keeps_index_of_global_pointer(ptr addrspace(1) %buffer, i32 %n) {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(1) %buffer, i64 %index
  store i32 0, ptr addrspace(1) %p
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @skips_optnone(
; CHECK: %i = phi i64
define void @skips_optnone(ptr addrspace(7) %buffer, i32 %n) noinline optnone {
entry:
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @start_may_vary(
; CHECK: icmp ult i32
define void @start_may_vary(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %small = and i32 %n, 1023
  %start = zext i32 %small to i64
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ %start, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @keeps_start_whose_successor_may_pass_32_bits(
; CHECK: icmp ult i64
define void @keeps_start_whose_successor_may_pass_32_bits(ptr addrspace(7) %buffer, i32 %n) {
entry:
  %start = zext i32 %n to i64
  %bound = zext i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [ %start, %entry ], [ %next, %loop ]
  %index = mul nsw i64 %i, 3
  %p = getelementptr i32, ptr addrspace(7) %buffer, i64 %index
  store i32 0, ptr addrspace(7) %p
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

declare i64 @next()
declare i32 @pers(...)

; CHECK-LABEL: @keeps_a_counter_that_an_invoke_steps(
; CHECK: %i = phi i64
define void @keeps_a_counter_that_an_invoke_steps(ptr addrspace(7) %p) personality ptr @pers {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%n, %loop]
  %q = getelementptr i32, ptr addrspace(7) %p, i64 %i
  store i32 0, ptr addrspace(7) %q
  %n = invoke i64 @next() to label %loop unwind label %out
out:
  %l = landingpad {ptr, i32} cleanup
  ret void
}
