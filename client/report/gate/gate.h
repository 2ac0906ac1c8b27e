// Decides whether a new build may pass. It fails on a kernel that got worse, on a limit of the
// budget, and wherever it could not check what it was asked to.
#pragma once

#include <vector>

#include "client/report/budget.h"
#include "client/report/comparison.h"
#include "client/report/findings.h"

namespace kiln::report {

// The build passes if none of these is an error, and none of JudgePrograms's.
std::vector<Finding> Judge(const Comparison& comparison, const Budget& budget);

// What to say if something has grown by more than `percent`, or "".
std::string Overgrowth(const Pair<uint64_t>& bytes, double percent);

}  // namespace kiln::report
