// `kiln report` as one HTML page that loads nothing else. The figures go in as JSON, and the script
// in page/ builds the page from it. Nothing from a reply is ever parsed as HTML.
#pragma once

#include <string>
#include <vector>

#include "client/report/output/source_files.h"
#include "client/report/survey.h"

namespace kiln::report {

struct PageOptions {
  // Without it, the page holds no line of any source file.
  bool quote_source = true;
  // Patterns of the functions to show the assembly of. Empty is the largest that fit.
  std::vector<std::string> assembly;
};

// With a `diff`, that comes first.
absl::StatusOr<std::string> FormatPage(const Survey& build, const Report* diff,
                                       SourceFiles& sources, const PageOptions& options);

}  // namespace kiln::report
