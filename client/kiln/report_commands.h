// `kiln report` and `kiln diff`, which read saved replies and need no daemon.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/support/exit_status.h"

namespace kiln {

struct OutputFlags {
  std::string path = "-";
  // "text", "markdown", "sarif" or "html". Empty follows the path's extension.
  std::string format;
  size_t rows = 25;
  std::vector<std::string> source_roots;
};

struct ReportFlags {
  std::vector<std::string> replies;
  OutputFlags output;
  bool no_source = false;
};

struct DiffFlags {
  std::string before;
  std::string after;
  OutputFlags output;
  // An empty path, as from a variable that was not set, is an error.
  std::optional<std::string> budget;
};

ExitStatus RunReport(const ReportFlags& flags);
ExitStatus RunDiff(const DiffFlags& flags);

}  // namespace kiln
