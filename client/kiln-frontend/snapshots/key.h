// Says which jobs may share snapshots.
#pragma once

#include <string>

#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

// Whether all that the job does with its main file is known to survive a change of the file's end.
bool MayResume(const Plan& plan, const Job& job);

// Covers the job's flags, but for the names that an Assignment has, and all that a process inherits
// which can change a result, but for its variables. `rest` is whatever else the job's code uses.
std::string KeyOf(const Job& job, const std::string& rest, size_t room);

}  // namespace kiln::frontend
