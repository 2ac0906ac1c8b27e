// The settings that may rid a kernel of scratch or spills.
#pragma once

#include "server/worker/targets/search_space.h"

namespace kiln {

SearchSpace AmdgpuSearchSpace();

}  // namespace kiln
