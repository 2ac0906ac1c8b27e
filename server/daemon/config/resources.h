// How much of the machine this process may use: the least that its affinity, its cgroups of either
// version, and the hardware allow.
#pragma once

#include <cstdint>

namespace kiln {

struct Resources {
  uint32_t cores = 1;
  uint64_t memory_bytes = 0;
};

Resources UsableResources();

}  // namespace kiln
