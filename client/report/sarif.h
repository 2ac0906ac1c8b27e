// Findings as SARIF 2.1.0, which code-scanning services show beside a pull request's lines.
#pragma once

#include <string>
#include <vector>

#include "client/report/findings.h"
#include "client/report/source_files.h"

namespace kiln::report {

std::string FormatSarif(const std::vector<Finding>& findings, SourceFiles& sources);

}  // namespace kiln::report
