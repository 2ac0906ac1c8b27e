// What cannot be cut into units safely. Each check fails with UNIMPLEMENTED, and a reason that
// completes "the module was compiled whole because". The encoder and the joiner refuse the rest.
#pragma once

#include "absl/status/status.h"
#include "llvm/ADT/Twine.h"
#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

inline absl::Status Uncuttable(const llvm::Twine& reason) {
  return absl::UnimplementedError(reason.str());
}

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine);
absl::Status CheckReference(const llvm::GlobalValue& used, ir_codec::Usage usage);
// A unit must be able to see, and to count, all the code that its kernel runs.
absl::Status CheckAmdgpuReferences(const Symbol& user);

// One function's assembly can leave the assembler in a state that the next one's depends on.
absl::Status CheckInlineAssembly(llvm::StringRef text);

}  // namespace kiln::incremental
