// Keeps Kiln's transforms from making a kernel worse. No cost model knows all that the back end
// will do, but the transforms fire so seldom that what they would change can be compiled both ways.
#pragma once

#include <functional>

#include "server/worker/compile/pass_setup.h"

namespace kiln {

// From now on, the default pipelines of `setup` transform only the functions that gain by it.
// `is_exempt` may be null, and names functions to leave as they are without a trial.
void AddReferee(PassSetup& setup, const v1::Pipeline& pipeline, const llvm::TargetMachine& machine,
                std::function<bool(const llvm::Function&)> is_exempt);

}  // namespace kiln
