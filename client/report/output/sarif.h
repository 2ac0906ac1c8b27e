// Findings as SARIF 2.1.0, which code-scanning services show beside a pull request's lines.
#pragma once

#include <string>
#include <vector>

#include "client/report/findings.h"
#include "client/report/output/source_files.h"

namespace kiln::report {

// As GitHub takes it: the gravest come first, there are at most 25,000, and each has a location.
// That is `elsewhere` for a finding about no one module.
std::string FormatSarif(std::vector<Finding> findings, SourceFiles& sources,
                        const std::string& elsewhere);

}  // namespace kiln::report
