// Finds valid IR that the target cannot compile, where LLVM would crash without naming the cause,
// or would go on and write wrong code.
#pragma once

#include "absl/status/status.h"
#include "server/compiler/diagnostics.h"
#include "server/compiler/target.h"

namespace kiln {

absl::Status CheckModuleFitsTarget(const llvm::Module& module, const Target& target,
                                   Diagnostics& diagnostics);

}  // namespace kiln
