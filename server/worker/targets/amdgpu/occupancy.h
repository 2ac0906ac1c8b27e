// A kernel's occupancy, as the back end has worked it out.
#pragma once

#include <vector>

#include "server/worker/targets/target_info.h"

namespace kiln {

// Sets each kernel's occupancy, and what limits it. Its figures from the metadata must be set
// already.
void SetOccupancies(const std::vector<MeasuredFunction>& kernels,
                    const llvm::TargetMachine& machine);

}  // namespace kiln
