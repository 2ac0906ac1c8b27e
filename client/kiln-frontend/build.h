// Carries out a build's command, for kiln-cc.
#pragma once

#include "client/driver/front_end.pb.h"
#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

// Returns clang's exit status, or steps aside.
int RunBuildCommand(const cc::Start& start, Words words);

}  // namespace kiln::frontend
