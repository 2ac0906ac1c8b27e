// Runs one -cc1 job of a build's command, with the service for its back end if it can.
#pragma once

#include <functional>

#include "client/driver/front_end.pb.h"
#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

// `number` is its place among the command's jobs. A job that was started before its turn has
// `await_turn`, which it calls before it changes any file. Returns whether it succeeded.
bool RunServedJob(const cc::Start& start, Plan& plan, Job& job, size_t number,
                  const std::function<void()>& await_turn);

}  // namespace kiln::frontend
