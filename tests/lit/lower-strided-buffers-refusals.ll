; Each use that cannot be lowered is an error that quotes it. clang goes on after the first.
; RUN: not clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -fpass-plugin=%plugin \
; RUN:   -ferror-limit=0 -c %s -o /dev/null 2>&1 | FileCheck %s --implicit-check-not=PLEASE
target triple = "amdgcn-amd-amdhsa"

declare void @use(ptr addrspace(9))
declare ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9), i64)

; CHECK: error: {{.*}}'%x = load volatile i32, ptr addrspace(9) %p, align 4': for a volatile or atomic
define void @volatile(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = load volatile i32, ptr addrspace(9) %p, align 4
  ret void
}

; CHECK: error: {{.*}}'%x = atomicrmw add ptr addrspace(9) %p, i32 1 seq_cst, align 4': use only load, store
define void @atomic(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = atomicrmw add ptr addrspace(9) %p, i32 1 seq_cst, align 4
  ret void
}

; CHECK: error: {{.*}}'%x = load i1, ptr addrspace(9) %p, align 1': only numbers of whole bytes
define void @bits(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = load i1, ptr addrspace(9) %p, align 1
  ret void
}

; CHECK: error: {{.*}}'store ptr addrspace(9) %p, ptr %out, align 32': a strided pointer cannot be kept in memory
define void @stored(ptr addrspace(8) %r, ptr %out) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  store ptr addrspace(9) %p, ptr %out, align 32
  ret void
}

; CHECK: error: {{.*}}'%x = icmp eq ptr addrspace(9) %p, null': use only
define void @compared(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = icmp eq ptr addrspace(9) %p, null
  ret void
}

; CHECK: error: {{.*}}'call void @use(ptr addrspace(9) %p)': use only
define void @passed(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  call void @use(ptr addrspace(9) %p)
  ret void
}

; CHECK: error: {{.*}}'%x = addrspacecast ptr addrspace(9) %p to ptr': the only cast is
define void @cast_away(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = addrspacecast ptr addrspace(9) %p to ptr
  ret void
}

; CHECK: error: {{.*}}'%x = getelementptr i8, ptr addrspace(9) %p, <2 x i32> zeroinitializer': use only
define void @vector(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = getelementptr i8, ptr addrspace(9) %p, <2 x i32> zeroinitializer
  ret void
}

; CHECK: error: {{.*}}'%x = load i32, ptr addrspace(9) %q, align 4': a strided pointer must be made in the same function
define void @argument(ptr addrspace(8) %r, ptr addrspace(9) %q) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = load i32, ptr addrspace(9) %q, align 4
  ret void
}

; CHECK: error: {{.*}}'%x = call ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9) %p, i64 1)': declare it as
define void @wrong_declaration(ptr addrspace(8) %r) {
  %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
  %x = call ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9) %p, i64 1)
  ret void
}
