// kiln-evl-iv: leaves a vector-length loop (see evl_loop.h) with one counter, the elements left.
//
// Exit.  `(index += step) == bound`  =>  `left == 0`
// The LangRef promises that a loop fed by get.vector.length takes exactly ceil(n / lanes) trips to
// use up n > 0 elements. The old test takes the same number when the index starts at zero, the
// step is `lanes`, and the bound is n rounded up to the step. The step must be a power of two, so
// that a bound which wraps is still reached on the right trip. With n = 0 the old loop runs until
// the index wraps, so that case must be ruled out or undefined. All of this is proved from the
// IR; loop metadata is not trusted.
//
// Addresses.  `base + scale * done`  =>  a pointer that advances by `scale * length`
// The two are equal modulo the index width, which must be the counter's. The new arithmetic has
// no flags, because it runs once more than the old, and ahead of the loop's guard.
#pragma once

#include "server/passes/transform.h"

namespace kiln::passes {

extern const Transform kEvlIv;

}  // namespace kiln::passes
