// What cannot be cut into units safely. Each check fails with UNIMPLEMENTED, and a reason that
// completes "the module was compiled whole because". The encoder and the joiner refuse the rest.
#pragma once

#include "absl/status/status.h"
#include "llvm/ADT/Twine.h"

namespace llvm {
class Module;
class TargetLibraryInfoImpl;
class TargetMachine;
}  // namespace llvm

namespace kiln::incremental {

inline absl::Status Uncuttable(const llvm::Twine& reason) {
  return absl::UnimplementedError(reason.str());
}

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine,
                           const llvm::TargetLibraryInfoImpl& library);

// One function's assembly can leave the assembler in a state that the next one's depends on.
absl::Status CheckInlineAssembly(llvm::StringRef text);

}  // namespace kiln::incremental
