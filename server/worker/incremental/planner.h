// An incremental compile, as seen by the job that has the module. It cuts the module into units,
// requests them from the daemon, which has them cached or has other jobs compile them, and joins
// their objects. It runs no pass and no back end itself.
//
// The object is a function of the module and the settings: a unit's result depends on the unit's
// bytes alone, and those on the module and on other units' results.
#pragma once

#include "server/job/exchange.h"
#include "server/worker/compile/compilation.h"

namespace kiln::incremental {

// It fails with UNIMPLEMENTED and a reason if the module must be compiled whole.
ObjectMaker Planner(const v1::CompileRequest& job, UnitExchange exchange);

}  // namespace kiln::incremental
