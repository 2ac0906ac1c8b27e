// kiln-narrow-buffer-iv: a 64-bit counter that indexes a buffer fat pointer becomes a 32-bit one.
//
// An offset in address space 7 has 32 bits, so a GEP there reads only the low half of an index, as
// a trunc does. The low half of a sum, difference, product, left shift or bitwise operation depends
// only on the low halves of its operands, so those need no range, and lose their flags.
//
// A comparison reads all 64 bits. It is narrowed only when both sides are known to fit in 32:
// both as signed numbers, which keeps either order, or both as unsigned ones, which makes the
// comparison unsigned. Any other use of the counter leaves it alone.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kNarrowBufferIv;

}  // namespace kiln::passes
