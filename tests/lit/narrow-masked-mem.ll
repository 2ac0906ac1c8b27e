; RUN: %opt -mtriple=riscv64 -mattr=+v -passes=kiln-narrow-masked-mem -S %s | FileCheck %s
; RUN: %opt -mtriple=riscv64 -mattr=+v -passes=kiln-narrow-masked-mem %remarks %s 2>&1 \
; RUN:   | FileCheck %s --check-prefix=REMARK
; RUN: %opt -mtriple=riscv64 -mattr=+v -passes='kiln-narrow-masked-mem<max-shuffles=2>' -S %s \
; RUN:   | FileCheck %s --check-prefix=EAGER
; RUN: %opt -mtriple=amdgcn-amd-amdhsa -passes=kiln-narrow-masked-mem %remarks %s 2>&1 \
; RUN:   | FileCheck %s --check-prefix=GPU --implicit-check-not='plain access'
; GPU: the target splits this access into its true lanes anyway

; The address is not inbounds, and has the alignment that its offset leaves.
; REMARK-DAG: replaced the mask by a plain access to 2 of 4 lanes
; CHECK-LABEL: @narrows_middle_run_with_its_arithmetic(
; CHECK-NEXT: [[IN:%.*]] = getelementptr i8, ptr %in, i64 4
; CHECK-NEXT: [[X:%.*]] = load <2 x i32>, ptr [[IN]], align 4, !nontemporal
; CHECK-NEXT: [[Y:%.*]] = add nsw <2 x i32> [[X]], <i32 2, i32 3>
; CHECK-NEXT: [[Z:%.*]] = call <2 x i32> @llvm.smax.v2i32(<2 x i32> [[X]], <2 x i32> [[Y]])
; CHECK-NEXT: [[OUT:%.*]] = getelementptr i8, ptr %out, i64 4
; CHECK-NEXT: store <2 x i32> [[Z]], ptr [[OUT]], align 4
define void @narrows_middle_run_with_its_arithmetic(ptr %out, ptr %in, <4 x i32> %unread) {
  %x = call <4 x i32> @llvm.masked.load(ptr align 16 %in, <4 x i1> <i1 0, i1 1, i1 1, i1 0>, <4 x i32> %unread), !nontemporal !{i32 1}
  %y = add nsw <4 x i32> %x, <i32 1, i32 2, i32 3, i32 4>
  %z = call <4 x i32> @llvm.smax(<4 x i32> %x, <4 x i32> %y)
  call void @llvm.masked.store(<4 x i32> %z, ptr align 16 %out, <4 x i1> <i1 0, i1 1, i1 1, i1 0>)
  ret void
}

; CHECK-LABEL: @narrows_prefix(
; CHECK: store <3 x i32> {{.*}}, ptr %out, align 16
define void @narrows_prefix(ptr %out, <4 x i32> %x) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)
  ret void
}

; CHECK-LABEL: @operation_with_another_user_stays_wide(
; CHECK-NEXT: %y = add <4 x i32>
; CHECK: store <3 x i32>
define <4 x i32> @operation_with_another_user_stays_wide(ptr %out, <4 x i32> %x) {
  %y = add <4 x i32> %x, %x
  call void @llvm.masked.store(<4 x i32> %y, ptr align 4 %out, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)
  ret <4 x i32> %y
}

; CHECK-LABEL: @volatile_load_stays_wide(
; CHECK-NEXT: load volatile <4 x i32>
define void @volatile_load_stays_wide(ptr %out, ptr %in) {
  %x = load volatile <4 x i32>, ptr %in
  call void @llvm.masked.store(<4 x i32> %x, ptr align 4 %out, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)
  ret void
}

; REMARK-DAG: merging the passthrough, costs more
; CHECK-LABEL: @false_lanes_come_from_the_same_passthrough_lanes(
; CHECK-NEXT: @llvm.masked.load
; EAGER-LABEL: @false_lanes_come_from_the_same_passthrough_lanes(
; EAGER: [[X:%.*]] = shufflevector <2 x i32> {{.*}} <i32 poison, i32 0, i32 1, i32 poison>
; EAGER: shufflevector <4 x i32> [[X]], <4 x i32> %rest, <4 x i32> <i32 4, i32 1, i32 2, i32 7>
define <4 x i32> @false_lanes_come_from_the_same_passthrough_lanes(ptr %in, <4 x i32> %rest) {
  %x = call <4 x i32> @llvm.masked.load(ptr align 4 %in, <4 x i1> <i1 0, i1 1, i1 1, i1 0>, <4 x i32> %rest)
  ret <4 x i32> %x
}

; CHECK-LABEL: @undef_passthrough_does_not_become_poison(
; CHECK: <4 x i32> undef, <4 x i32> <i32 0, i32 1, i32 6, i32 7>
define <4 x i32> @undef_passthrough_does_not_become_poison(ptr %in) {
  %x = call <4 x i32> @llvm.masked.load(ptr align 4 %in, <4 x i1> <i1 1, i1 1, i1 0, i1 0>, <4 x i32> undef)
  ret <4 x i32> %x
}

; REMARK-DAG: sliding the lanes costs more
; CHECK-LABEL: @keeps_store_that_needs_a_slide(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_store_that_needs_a_slide(ptr %out, <4 x i32> %x) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 0, i1 1, i1 1, i1 0>)
  ret void
}

; REMARK-DAG: are not adjacent
; CHECK-LABEL: @keeps_two_runs(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_two_runs(ptr %out, <4 x i32> %x) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 0, i1 1, i1 0>)
  ret void
}

; REMARK-DAG: neither true nor false
; CHECK-LABEL: @keeps_undef_lane(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_undef_lane(ptr %out, <4 x i32> %x) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 undef, i1 1, i1 0, i1 0>)
  ret void
}

; CHECK-LABEL: @keeps_poison_lane(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_poison_lane(ptr %out, <4 x i32> %x) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 poison, i1 1, i1 0>)
  ret void
}

; CHECK-LABEL: @keeps_run_time_mask(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_run_time_mask(ptr %out, <4 x i32> %x, <4 x i1> %mask) {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> %mask)
  ret void
}

; REMARK-DAG: a lane does not fill
; CHECK-LABEL: @keeps_sub_byte_lanes(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_sub_byte_lanes(ptr %out, <4 x i4> %x) {
  call void @llvm.masked.store(<4 x i4> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 1, i1 0, i1 0>)
  ret void
}

; CHECK-LABEL: @keeps_padded_lanes(
; CHECK-NEXT: @llvm.masked.store
define void @keeps_padded_lanes(ptr %out, <4 x i24> %x) {
  call void @llvm.masked.store(<4 x i24> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 1, i1 0, i1 0>)
  ret void
}

; CHECK-LABEL: @skips_optnone(
; CHECK-NEXT: @llvm.masked.store
define void @skips_optnone(ptr %out, <4 x i32> %x) noinline optnone {
  call void @llvm.masked.store(<4 x i32> %x, ptr align 16 %out, <4 x i1> <i1 1, i1 1, i1 1, i1 0>)
  ret void
}
