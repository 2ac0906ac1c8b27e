// `kiln report` and `kiln diff`, which read binaries and saved replies, and need no daemon.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/support/exit_status.h"

namespace kiln::report {

struct SharedFlags {
  std::string output = "-";
  // "text", "markdown", "sarif", "html" or "json". Empty follows the output's extension.
  std::string format;
  size_t rows = 25;
  std::vector<std::string> source_roots;
  bool no_source = false;
  // Patterns of the functions whose assembly the page is to have, in place of the largest.
  std::vector<std::string> assembly;
  // An empty path, as from a variable that was not set, is an error.
  std::optional<std::string> budget;
  // For each kernel for which the budget gives no other.
  uint32_t launch_size = 0;
  uint32_t dynamic_lds_bytes = 0;
};

ExitStatus RunReport(const std::vector<std::string>& paths, const SharedFlags& flags);
ExitStatus RunDiff(const std::string& before, const std::string& after, const SharedFlags& flags);

}  // namespace kiln::report
