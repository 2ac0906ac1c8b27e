// Lines up the kernels that were compiled for more than one GPU.
#pragma once

#include <string>
#include <vector>

#include "client/report/module.h"

namespace kiln::report {

struct SideBySide {
  std::vector<std::string> gpus;
  struct Row {
    // An entry for each GPU. At least two of them are not null.
    std::vector<const v1::FunctionStatistics*> on_gpus;
    // Empty unless another kernel has its name.
    std::string source;
  };
  // The kernels whose occupancy differs most come first.
  std::vector<Row> rows;
};

// Kernels are matched by name, and where one GPU has several of a name, by their module's too.
SideBySide LineUpKernels(const std::vector<Module>& modules);

}  // namespace kiln::report
