// The ISA and the ABI. They set the object's ELF flags and attributes, govern module-level
// assembly, and apply to the functions that name no features of their own.
#pragma once

#include "server/worker/targets/target.h"

namespace kiln::riscv {

absl::StatusOr<Target> ResolveIsa(const TargetSources& sources);

std::vector<std::string> Abis(const llvm::Triple& triple);

}  // namespace kiln::riscv
