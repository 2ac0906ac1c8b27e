// kiln-vector-idiom:  memcpy(out, c ? a : b)  =>  store (c ? load a : load b), out
//
// SROA gives up on a local whose address meets another in a select or phi, so it stays in scratch
// memory. This pass makes every access through such a choice name its object, then runs SROA.
// Loads, stores and memsets are treated with the copies: InstCombine turns a short copy into a
// load and a store, and a single access left behind would keep the local in memory.
//
// Legal for a plain (not volatile, not atomic) access of constant size, because:
//  - A write is repeated for each arm behind a branch on "this arm was picked", so exactly the
//    original write happens, at the original point. Nothing is stored speculatively.
//  - A read happens for an arm that was not picked only if that arm is dereferenceable and aligned
//    for the whole access, and a select then discards the value, poison included. Alignment alone
//    proves nothing: null is aligned.
//  - A read moves up to the edges of a phi only past instructions that have no side effects.
//  - A condition is frozen before it is used twice, so all its uses agree.
//  - A copy reads all of its source before it writes, or stays the call it was, so a memmove's
//    operands may still overlap.
//  - A copy moves in lanes only where that cannot spread poison (see lanes.h) or strip a pointer
//    that a local holds. Otherwise each arm gets the original call.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kVectorIdiom;

}  // namespace kiln::passes
