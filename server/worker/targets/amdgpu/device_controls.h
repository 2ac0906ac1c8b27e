// ROCm's device libraries are built for no GPU in particular. They branch on constants that small
// control libraries define, and with the wrong one they read the wrong registers or memory.
#pragma once

#include "absl/status/status.h"
#include "server/worker/targets/target.h"

namespace kiln {

// Lanes in a wave of an AMDGPU module: what its functions say, or else the target.
unsigned WavefrontSize(const llvm::Module& module, const Target& target);

// Rejects a control for the code object version, the wavefront size or the GPU that contradicts the
// target.
absl::Status CheckDeviceControls(const llvm::Module& module, const Target& target);

}  // namespace kiln
