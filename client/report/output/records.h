// A report or a diff as the message of report.proto, for --json and for the page.
#pragma once

#include "client/report/findings.h"
#include "client/report/survey.h"

namespace kiln::report {

// The page has its functions from the modules.
Report RecordBuild(const Survey& build, bool with_functions);

// `sizes` are from CompareSizes.
Report RecordDiff(const Pair<const Survey*>& builds, const Comparison& comparison,
                  const std::vector<Whole>& sizes, const std::vector<Finding>& findings);

}  // namespace kiln::report
