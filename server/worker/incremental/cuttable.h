// What cannot be cut into units safely. Each check fails with Uncuttable. The encoder and the
// joiner refuse the rest.
#pragma once

#include "absl/status/status.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

absl::Status CheckCuttable(const llvm::Module& module, const llvm::TargetMachine& machine);
absl::Status CheckReference(const llvm::GlobalValue& used, ir_codec::Usage usage);
// For CutStrategy::kCopyCallees: a unit must be able to see, and to count, all the code that its
// kernel runs.
absl::Status CheckCalleesAreKnown(const Symbol& user);

// For a symbol that the final code refers to.
absl::Status CheckIsInlined(const Symbol& used);

}  // namespace kiln::incremental
