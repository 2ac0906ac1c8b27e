// Links device libraries as clang's -mlink-builtin-bitcode does: only what the module needs, made
// internal, and with the attributes that clang gives to functions built for this target.
#pragma once

#include "absl/status/status.h"
#include "kiln/v1/request.pb.h"
#include "llvm/IR/DataLayout.h"
#include "server/worker/diagnostics/diagnostics.h"
#include "server/worker/targets/target.h"

namespace kiln {

absl::Status LinkLibraries(const v1::CompileRequest& job, const Target& target,
                           llvm::Module& module, Diagnostics& diagnostics);

}  // namespace kiln
