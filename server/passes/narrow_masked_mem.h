// kiln-narrow-masked-mem:  masked.load <8 x i32> p, <0,0,1,1,1,0,0,0>  =>  load <3 x i32> (p + 8)
//
// Legal when every mask lane is the constant true or false, the true lanes are adjacent, and each
// lane fills whole bytes with no padding. The plain access then touches the bytes of the true
// lanes and no others, with the alignment that is left at their offset. A load's false lanes come
// from the same lanes of its passthrough. The new address is not inbounds, since the base may lie
// outside the object when the first lanes are false. Lane-wise operations and plain loads that
// serve only narrowed stores are narrowed in place, which drops lanes that nothing reads.
//
// An undef or poison mask lane is left alone: skipping it would shift the lanes after it. Lanes
// such as i4 and i24 are too: a plain access packs them, and LLVM's masked lowering does not.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kNarrowMaskedMem;

}  // namespace kiln::passes
