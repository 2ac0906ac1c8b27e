// Says why a kernel runs no more waves than it does. The back end gives only the least of its
// bounds, so this works each one out again.
#pragma once

#include "kiln/v1/response.pb.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"

namespace kiln {

// The kernel's occupancy and its figures from the metadata must be set already.
void SetOccupancyLimits(v1::FunctionStatistics& kernel, const llvm::Function& function,
                        const llvm::TargetMachine& machine);

}  // namespace kiln
