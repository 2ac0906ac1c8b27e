// kiln-lower-strided-buffers: replaces address space 9, which LLVM's back end cannot compile.
//
// A strided pointer is a buffer descriptor, a 32-bit index and a 32-bit offset, and this pass
// carries the three as separate values:
//
//   addrspacecast from address space 8      index 0, offset 0
//   getelementptr                           moves the offset
//   call @kiln.strided.set.index(p, i32)    replaces the index
//   select, phi, freeze                     apply to each part
//   load, store                             llvm.amdgcn.struct.ptr.buffer.load and .store
//
// Any other use is an error that quotes the instruction. So are volatile and atomic accesses: the
// optimiser, which runs afterwards, may merge or delete calls to these intrinsics. A function that
// has no strided pointer is not touched.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kLowerStridedBuffers;

}  // namespace kiln::passes
