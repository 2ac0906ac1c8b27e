// clang instruments in its pipeline, so IR from its front end only asks for sanitizers, coverage
// and profiles. No default pipeline here adds them, and without them the code would pass for
// checked.
#pragma once

#include "absl/status/status.h"
#include "llvm/IR/Module.h"

namespace kiln {

// For a module that is about to become code. Rejects one that asks for what no pass has added.
absl::Status CheckInstrumentation(const llvm::Module& module);

}  // namespace kiln
