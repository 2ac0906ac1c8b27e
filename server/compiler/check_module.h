// Finds valid IR that the target cannot compile, where LLVM would crash without naming the cause,
// or would go on and write wrong code.
#pragma once

#include "absl/status/status.h"
#include "server/compiler/diagnostics.h"
#include "server/compiler/target.h"

namespace kiln {

absl::Status CheckModuleFitsTarget(const llvm::Module& module, const Target& target,
                                   Diagnostics& diagnostics);

// For a module that is about to become code. clang instruments in its pipeline, so IR from its
// front end asks for sanitizers and profiles that no default pipeline here will add.
void CheckInstrumentation(const llvm::Module& module, Diagnostics& diagnostics);

}  // namespace kiln
