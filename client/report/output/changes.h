// `kiln diff` for a terminal or a pull request: what changed, and then the verdict.
#pragma once

#include <vector>

#include "client/report/comparison.h"
#include "client/report/findings.h"
#include "client/report/output/document.h"
#include "client/report/report.pb.h"

namespace kiln::report {

bool HasChanged(const Pair<Function>& pair);

// "Passed. Compared ...". `sizes` are from CompareSizes.
std::string Verdict(const Comparison& comparison, const std::vector<Whole>& sizes,
                    const std::vector<Finding>& findings);

void DescribeChanges(const Comparison& comparison, const Report& diff, Document& document);

}  // namespace kiln::report
