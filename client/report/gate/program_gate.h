// The gate's limits on whole programs: their flash, their RAM and their stack along calls.
#pragma once

#include "client/report/findings.h"
#include "client/report/survey.h"

namespace kiln::report {

// `sizes` are from CompareSizes.
std::vector<Finding> JudgePrograms(const Pair<const Survey*>& builds,
                                   const std::vector<Whole>& sizes, const Budget& budget);

}  // namespace kiln::report
