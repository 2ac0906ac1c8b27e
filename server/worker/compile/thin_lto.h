// The first half of a ThinLTO back-end job: applies the index's decisions to the module, and
// imports what it lists. The ordinary stages then run ThinLTO's pipeline.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kiln/v1/request.pb.h"
#include "llvm/IR/ModuleSummaryIndex.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln {

// Returns the index, which the pipeline needs. `job` must outlive it.
absl::StatusOr<std::unique_ptr<llvm::ModuleSummaryIndex>> ImportForThinLto(
    const v1::CompileRequest& job, const llvm::TargetMachine& machine, llvm::Module& module);

}  // namespace kiln
