// Time by pass, from LLVM's own timers, which cover the optimiser and the back end alike.
#pragma once

#include "kiln/v1/response.pb.h"

namespace kiln {

// Must come before the passes are built.
void EnablePassTimes();

// Moves what the timers hold into `statistics`, under `phase`. Does nothing unless enabled.
void CollectPassTimes(v1::Phase phase, v1::Statistics& statistics);

}  // namespace kiln
