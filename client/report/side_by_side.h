// Lines up the kernels that were compiled for more than one GPU.
#pragma once

#include <string>
#include <vector>

#include "client/report/saved_replies.h"

namespace kiln::report {

struct SideBySide {
  std::vector<std::string> gpus;
  // One for each kernel, with an entry for each GPU. At least two of them are not null. The kernels
  // whose occupancy differs most come first.
  std::vector<std::vector<const v1::FunctionStatistics*>> rows;
};

// Kernels are matched by name, and where one GPU has several of a name, by their module's too.
SideBySide LineUpKernels(const std::vector<SavedReply>& replies);

}  // namespace kiln::report
