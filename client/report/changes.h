// `kiln diff` for a terminal or a pull request: what changed, and then the verdict.
#pragma once

#include <vector>

#include "client/report/comparison.h"
#include "client/report/document.h"
#include "client/report/findings.h"

namespace kiln::report {

void DescribeChanges(const Comparison& comparison, const std::vector<Finding>& findings,
                     Document& document);

}  // namespace kiln::report
