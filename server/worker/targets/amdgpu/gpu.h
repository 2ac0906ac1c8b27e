// The GPU, its target ID and the code object version.
//
// An object has one label for all its functions. LLVM compiles each function for the GPU that the
// function names and labels the object with the request's, so any disagreement is refused.
#pragma once

#include "server/worker/targets/target.h"

namespace kiln {

absl::StatusOr<Target> ResolveAmdgpu(const TargetSources& sources);

// `requested` is 0 for the module's own.
absl::StatusOr<uint32_t> ResolveCodeObjectVersion(uint32_t requested, const llvm::Module& module);

}  // namespace kiln
