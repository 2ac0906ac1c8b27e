; Each thing that the format of parts can hold.
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

%pair = type { i8, %packed }
%packed = type <{ i16, [2 x double] }>
$any = comdat any
$exact = comdat nodeduplicate

@plain = global %pair { i8 1, %packed <{ i16 undef, [2 x double] [double -0.0, double 1.5] }> }
@wide = protected thread_local(localdynamic) global i256 -2, section ".own", align 64
@vector = internal unnamed_addr constant <2 x ptr> <ptr @plain, ptr null>, comdat($exact)
@outside = extern_weak addrspace(3) externally_initialized global half
@common = common local_unnamed_addr global [4 x fp128] zeroinitializer, code_model "large"
@text = private constant [3 x i8] c"a\00\FF", !type !0 "bss-section"="mine"
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (ptr dso_local_equivalent @memory to i64), i64 ptrtoint (ptr @plain to i64)) to i32)
@inside = global ptr getelementptr inbounds nuw inrange(-8, 16) (i8, ptr @plain, i64 8)
@cast = global ptr addrspacecast (ptr addrspace(3) @outside to ptr)
@small = global { bfloat, x86_fp80, <2 x i16> } { bfloat 0xR3F80, x86_fp80 poison, <2 x i16> <i16 1, i16 2> }
@other = hidden alias i8, getelementptr (i8, ptr @plain, i64 1)
@llvm.used = appending global [1 x ptr] [ptr @text], section "llvm.metadata"

declare !callback !3 noalias ptr @allocate(i64 signext, ptr) allocsize(0) allockind("alloc,zeroed") memory(argmem: read) "key"="value"
declare i32 @personality(...)

define weak_odr fastcc nofpclass(nan) float @arithmetic(i32 range(i32 1, 9) %a, float %f, <vscale x 2 x i32> %v) vscale_range(2, 8) comdat($any) align 32 !prof !4 {
  %1 = add nuw nsw i32 %a, 1
  %2 = udiv exact i32 %1, 3
  %3 = or disjoint i32 %2, 8
  %4 = zext nneg i32 %3 to i64
  %5 = trunc nuw i64 %4 to i8
  %6 = icmp samesign ult i8 %5, 4
  %7 = uitofp nneg i8 %5 to float
  %8 = fneg nsz float %f
  %9 = frem fast float %7, %8, !fpmath !5
  %10 = fcmp ninf uno float %9, 0x7FF8000000000000
  %11 = select nnan i1 %10, float %9, float %f
  %12 = freeze i1 %6
  %13 = insertelement <vscale x 2 x i32> %v, i32 %a, i64 0
  %14 = shufflevector <vscale x 2 x i32> %13, <vscale x 2 x i32> poison, <vscale x 2 x i32> zeroinitializer
  %15 = extractelement <vscale x 2 x i32> %14, i8 1
  %16 = shufflevector <2 x i8> zeroinitializer, <2 x i8> undef, <3 x i32> <i32 poison, i32 3, i32 0>
  %17 = insertvalue %pair poison, i16 7, 1, 0
  %18 = extractvalue %pair %17, 1, 1, 1
  %19 = fptrunc contract double %18 to float
  %20 = call reassoc float @llvm.fma.f32(float %19, float %11, float %f)
  %21 = call float @llvm.experimental.constrained.fadd.f32(float %20, float %f, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret float %21
}

define void @memory(ptr byval(%pair) align 8 %p, ptr initializes((0, 4), (8, 12)) captures(address) %q, target("riscv.vector.tuple", <vscale x 8 x i8>, 2) %t, ...) {
  %1 = alloca i16, i32 7, align 128, addrspace(5)
  %2 = load volatile ptr, ptr %p, align 2, !nonnull !6, !tbaa !7, !own !0
  store atomic ptr %2, ptr %q syncscope("agent") release, align 8, !alias.scope !10
  %3 = cmpxchg weak volatile ptr %q, i32 0, i32 1 acq_rel monotonic, align 16
  %4 = atomicrmw volatile uinc_wrap ptr %q, i64 5 syncscope("singlethread") seq_cst
  fence syncscope("workgroup") acquire
  %5 = getelementptr nusw %pair, ptr %p, i64 %4, i32 1
  %6 = va_arg ptr %q, double
  %7 = ptrtoaddr ptr %5 to i64
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "cold"() ]
  %8 = notail call dereferenceable(4) ptr @allocate(i64 noundef 4, ptr null) nobuiltin
  ret void
}

define i32 @control(i32 %n, ptr %f) personality ptr @personality {
entry:
  switch i32 %n, label %loop [ i32 1, label %jump
                               i32 -1, label %loop ], !prof !13
loop:
  %i = phi i32 [ 0, %entry ], [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %call, !llvm.loop !14
jump:
  %to = select i1 undef, ptr blockaddress(@control, %call), ptr blockaddress(@control, %never)
  indirectbr ptr %to, [label %call, label %never]
call:
  %r = invoke coldcc i32 %f() to label %goto unwind label %caught
goto:
  %o = callbr i32 asm sideeffect alignstack "j ${1:l}", "=r,!i"() to label %last [label %never], !srcloc !0
last:
  %t = musttail call i32 @control(i32 %o, ptr %f)
  ret i32 %t
caught:
  %e = landingpad { ptr, i32 } cleanup catch ptr @plain filter [1 x ptr] [ptr null]
  resume { ptr, i32 } %e
never:
  unreachable
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %named) {
  ret void
}

!llvm.module.flags = !{!1}
!named = !{!0, !2}
!0 = !{i64 0, !"text"}
!1 = !{i32 1, !"target-abi", !"lp64d"}
!2 = distinct !{null, !2}
!3 = !{!15}
!4 = !{!"function_entry_count", i64 3}
!5 = !{float 2.5}
!6 = !{}
!7 = !{!8, !8, i64 0}
!8 = !{!"pointer", !9, i64 0}
!9 = !{!"root"}
!10 = !{!11}
!11 = distinct !{!11, !12}
!12 = distinct !{!12}
!13 = !{!"branch_weights", i32 1, i32 2, i32 3}
!14 = distinct !{!14, !6}
!15 = !{i64 1, i1 false}
