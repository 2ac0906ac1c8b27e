// Compiles a built-in module for each architecture, so that LLVM's one-time set-up (its pass
// registry, its register tables) happens in the parent and not in every job.
//
// Whatever this leaves behind, every job inherits alike, so it cannot make output vary. It could
// make it differ from clang's, so the modules are plain: they touch none of LLVM's static counters.
#pragma once

#include "absl/status/status.h"

namespace kiln {

absl::Status WarmUp();

}  // namespace kiln
