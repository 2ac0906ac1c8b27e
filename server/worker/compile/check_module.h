// Finds valid IR that the target cannot compile, where LLVM would crash without naming the cause,
// or would go on and write wrong code.
#pragma once

#include "absl/status/status.h"
#include "server/worker/diagnostics/diagnostics.h"
#include "server/worker/targets/target.h"

namespace kiln {

absl::Status CheckModuleFitsTarget(const llvm::Module& module, const Target& target,
                                   Diagnostics& diagnostics);

}  // namespace kiln
