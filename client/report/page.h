// `kiln report` as one HTML page that loads nothing else. The replies go in as JSON, and page.js
// builds the page from it. Nothing from a reply is ever parsed as HTML.
#pragma once

#include <string>
#include <vector>

#include "client/report/source_files.h"

namespace kiln::report {

// Without `quote_source`, the page holds no line of any source file.
std::string FormatPage(const std::vector<SavedReply>& replies, SourceFiles& sources,
                       bool quote_source);

}  // namespace kiln::report
