// Makes the target machine that clang would make for the same settings.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kiln/v1/request.pb.h"
#include "llvm/Target/TargetMachine.h"
#include "server/worker/targets/target.h"

namespace kiln {

// A machine keeps state from the modules that it has compiled, so it serves one job alone.
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> CreateTargetMachine(
    const Target& target, const v1::CompileRequest& job, const llvm::Module& module);

}  // namespace kiln
