; One loop with two counters. Each RUN line edits it so as to break, or vary, one condition.
; No value's name starts like one of lit's substitutions.
; DEFINE: %{edit} = s///
; DEFINE: %{pass} = kiln-evl-iv
; DEFINE: %{check} = sed -e '/^;/d' -e '%{edit}' %s | %opt -passes='%{pass}' -S -pass-remarks=kiln \
; DEFINE:   -pass-remarks-missed=kiln 2>&1 | FileCheck %s --check-prefixes

; As it stands.
; REDEFINE: %{edit} = s/^$//
; RUN: %{check}=BOTH

; LLVM 19's bound.
; REDEFINE: %{edit} = s/%mod = .*/%mask = sub i64 0, %full/; s/%bound = .*/%bound = and i64 %up, %mask/
; RUN: %{check}=BOTH

; A constant step under a fixed vscale.
; REDEFINE: %{edit} = s/2,1024/2,2/; s/%full = .*/%full = add i64 8, 0/
; RUN: %{check}=BOTH

; The count may be zero, but then the counter's wrap is undefined.
; REDEFINE: %{edit} = s/sgt i64 %n/sge i64 %n/; s/add i64 %index/add nuw i64 %index/
; RUN: %{check}=BOTH

; The counter's last value is the bound.
; REDEFINE: %{edit} = s/ret i64 0/ret i64 %index.next/
; RUN: %{check}=BOTH,LAST

; The count may be zero.
; REDEFINE: %{edit} = s/sgt i64 %n/sge i64 %n/
; RUN: %{check}=KEPT,ZERO

; The count may be zero, and a call may end the program before the counter wraps.
; REDEFINE: %{edit} = s/sgt i64 %n/sge i64 %n/; s/add i64 %index/add nuw i64 %index/; s/%extra = .*/call void %in()/
; RUN: %{check}=KEPT,ZERO

; The loop is too short to repay the pointers.
; REDEFINE: %{edit} = s/, i64 %n, /, i64 %wanted, /; s/^entry:/&\n%n = and i64 %wanted, 7/
; RUN: %{check}=EXIT,SHORT

; The bound comes from another count.
; REDEFINE: %{edit} = s/%up = add i64 %n/%up = add i64 %m/
; RUN: %{check}=KEPT,BOUND

; The bound is rounded down.
; REDEFINE: %{edit} = s/%less = .*/%less = add i64 0, 0/
; RUN: %{check}=KEPT,BOUND

; The step is not the factor asked for.
; REDEFINE: %{edit} = s/i32 4, i1 true/i32 2, i1 true/
; RUN: %{check}=KEPT,STEP

; The step is scalable and the length is not.
; REDEFINE: %{edit} = s/i32 4, i1 true/i32 4, i1 false/
; RUN: %{check}=KEPT,STEP

; The step is constant and vscale is not.
; REDEFINE: %{edit} = s/%full = .*/%full = add i64 8, 0/
; RUN: %{check}=KEPT,STEP

; The step is not a power of two.
; REDEFINE: %{edit} = s/i32 4, i1 true/i32 3, i1 true/; s/%full = .*/%full = mul i64 %vscale, 3/
; RUN: %{check}=KEPT,STEP

; The counter does not start at zero.
; REDEFINE: %{edit} = s/%index = phi i64 . 0/%index = phi i64 [ 8/
; RUN: %{check}=KEPT,STEP

; The loop leaves when the counter differs from the bound.
; REDEFINE: %{edit} = s/icmp eq/icmp ne/
; RUN: %{check}=PREDICATE

; The body reads the counter.
; REDEFINE: %{edit} = s/%extra = .*/store i64 %index, ptr %out/
; RUN: %{check}=KEPT,USED

; The vector-length counter does not start at zero.
; REDEFINE: %{edit} = s/%done = phi i64 . 0/%done = phi i64 [ 1/
; RUN: %{check}=KEPT,COUNTER

; The count changes in the loop.
; REDEFINE: %{edit} = s/%left = sub i64 %n/%left = sub i64 %index/
; RUN: %{check}=KEPT,COUNTER

; The loop has two entries.
; REDEFINE: %{edit} = s/label %empty/label %loop/; s/ 0, %before \]/ 0, %before ], [ 0, %entry ]/; s/%bound$/%n/; s/%index, %full/%index, 4/
; RUN: %{check}=STRUCTURE

; The index is also stored.
; REDEFINE: %{edit} = s/%extra = .*/store i64 %done, ptr %out/
; RUN: %{check}=EXIT,INDEX

; An address is not linear in the index.
; REDEFINE: %{edit} = s/%double = .*/%double = mul i64 %done, %done/
; RUN: %{check}=EXIT,INDEX

; An address has a base that changes.
; REDEFINE: %{edit} = s/%extra = .*/%extra = load ptr, ptr %in/; s/i32, ptr %out, i64 %odd/i32, ptr %extra, i64 %odd/
; RUN: %{check}=EXIT,INDEX

; The function is optnone.
; REDEFINE: %{edit} = s/vscale_range/noinline optnone &/
; RUN: %{check}=KEPT

; REDEFINE: %{edit} = s/^$//
; REDEFINE: %{pass} = kiln-evl-iv<max-pointers=1>
; RUN: %{check}=EXIT,MANY

; ZERO: the element count may be zero
; BOUND: its bound is not the element count rounded up
; STEP: it does not go from zero in steps of the vectorisation factor
; PREDICATE: does not leave when it equals a bound
; USED: the loop's body uses the fixed-step counter
; COUNTER: the vector length is not taken from a count of the elements left
; STRUCTURE: the loop needs one entry
; INDEX: the index serves more than addresses
; SHORT: too short for trips-per-pointer
; MANY: more than max-pointers
; KEPT: %last = icmp eq i64 %index.next, %bound
; EXIT: %done = phi
; EXIT: icmp eq i64 %left.next, 0

; BOTH: the loop now exits on the vector-length counter
; BOTH: replaced the index by pointers that advance by the vector length: 2
; BOTH: [[START:%[0-9]+]] = getelementptr i32, ptr %out, i64 1
; BOTH: loop:
; BOTH-NEXT: %left{{.*}} = phi i64 [ %n, %before ], [ %left.next, %loop ]
; BOTH-NEXT: %from = phi ptr [ %in, %before ]
; BOTH-NEXT: %dest = phi ptr [ [[START]], %before ]
; BOTH-NOT: phi
; BOTH: icmp eq i64 %left.next, 0
; BOTH-NEXT: [[FOUR:%.*]] = mul i64 %wide, 4
; BOTH-NEXT: getelementptr i8, ptr %from, i64 [[FOUR]]
; BOTH-NEXT: [[EIGHT:%.*]] = mul i64 %wide, 8
; BOTH-NEXT: getelementptr i8, ptr %dest, i64 [[EIGHT]]
; LAST: ret i64 %bound
target triple = "riscv64-unknown-linux-gnu"

define i64 @copy(ptr %out, ptr %in, i64 %n, i64 %m) vscale_range(2,1024) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %before, label %empty
before:
  %vscale = call i64 @llvm.vscale.i64()
  %full = shl nuw nsw i64 %vscale, 2
  %less = add i64 %full, -1
  %up = add i64 %n, %less
  %mod = urem i64 %up, %full
  %bound = sub i64 %up, %mod
  br label %loop
loop:
  %index = phi i64 [ 0, %before ], [ %index.next, %loop ]
  %done = phi i64 [ 0, %before ], [ %done.next, %loop ]
  %left = sub i64 %n, %done
  %length = call i32 @llvm.experimental.get.vector.length.i64(i64 %left, i32 4, i1 true)
  %extra = add i64 0, 0
  %from = getelementptr inbounds i32, ptr %in, i64 %done
  %x = call <vscale x 4 x i32> @llvm.vp.load(ptr %from, <vscale x 4 x i1> splat (i1 true), i32 %length)
  %double = shl nuw i64 %done, 1
  %odd = or disjoint i64 %double, 1
  %dest = getelementptr inbounds i32, ptr %out, i64 %odd
  call void @llvm.vp.store(<vscale x 4 x i32> %x, ptr %dest, <vscale x 4 x i1> splat (i1 true), i32 %length)
  %wide = zext i32 %length to i64
  %done.next = add i64 %done, %wide
  %index.next = add i64 %index, %full
  %last = icmp eq i64 %index.next, %bound
  br i1 %last, label %exit, label %loop
exit:
  ret i64 0
empty:
  ret i64 -1
}
