// A planner's or a searcher's side of its exchange with the daemon. See worker.proto.
#pragma once

#include <functional>

#include "server/job/worker.pb.h"

namespace kiln {

// Requests some units, or none, and gets some results.
using UnitExchange = std::function<worker::UnitResults(worker::UnitRequests)>;

}  // namespace kiln
