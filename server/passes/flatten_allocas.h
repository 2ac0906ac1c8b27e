// kiln-flatten-allocas:  load table[i].y  =>  i == 1 ? table[1].y : i == 2 ? table[2].y : ...
//
// Makes a small alloca promotable and runs SROA. The alloca is cut into equal lanes, and every
// access becomes loads and stores of single lanes at constant offsets. An access at a run-time
// offset selects among just the positions that its own stride can reach, so one field of four
// float4 records costs three selects, where indexing one flat vector would cost fifteen. Where
// every index is the same across the wave, one flat vector can be cheaper, and is then used.
//
// Legal when the address never escapes and every use is a plain access of constant size, because:
//  - Nothing else can see the alloca, so reading a lane that was not asked for, or writing a
//    lane's own value back, is invisible. A select passes on no poison from the side it drops.
//  - An access that is out of bounds or misaligned is undefined, so only the other positions need
//    be told apart. Offsets of GEPs that are not inbounds may wrap, and are compared as such.
//  - Every position of every access starts and ends on a lane boundary, and whatever is written in
//    pieces smaller than a lane is frozen first (see lanes.h).
//  - A pointer is held only in a lane of its own type, so it keeps its provenance.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kFlattenAllocas;

}  // namespace kiln::passes
