// The figures of an AMDGPU binary's kernels.
#pragma once

#include "absl/status/status.h"
#include "client/binary/disassembler.h"

namespace kiln::binary {

// Sets the target's processor and features, and completes those of the functions that are kernels.
// The functions are the layout's, in its order.
absl::Status ReadKernels(const Layout& layout, const DebugInformation& debug,
                         v1::CompileResponse& figures);

// Null for a GPU that LLVM does not know.
std::unique_ptr<llvm::MCSubtargetInfo> GpuOf(const v1::Target& target, uint32_t wavefront_size);

}  // namespace kiln::binary
