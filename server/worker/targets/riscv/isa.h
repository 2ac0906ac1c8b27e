// The ISA and the ABI. They set the object's ELF flags and attributes, govern module-level
// assembly, and apply to the functions that name no features of their own.
#pragma once

#include "server/worker/targets/target.h"

namespace kiln::riscv {

absl::StatusOr<Target> ResolveIsa(const TargetSources& sources);

std::vector<std::string> Abis(const llvm::Triple& triple);

// clang lists hundreds of extensions as off, which are slow to apply. Drops those that nothing
// would have turned on.
void DropIdleFeatures(Target& target);

}  // namespace kiln::riscv
