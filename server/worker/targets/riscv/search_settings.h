// The settings that may make a function smaller.
#pragma once

#include "server/worker/targets/search_space.h"

namespace kiln::riscv {

SearchSpace SmallestCode();

}  // namespace kiln::riscv
