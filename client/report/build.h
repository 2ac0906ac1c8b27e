// Reads what a user names as a build: binaries, saved replies, and folders of both.
//
// Figures come from a binary wherever there is one. A reply that is of those very bytes adds its
// remarks, its times, and what only the compiler knew.
#pragma once

#include "absl/status/statusor.h"
#include "client/report/module.h"

namespace kiln::report {

struct Build {
  // Each function is in one of them: an image lists only those that no object of the build has.
  std::vector<Module> modules;
  // What was passed over, and why.
  std::vector<std::string> warnings;
};

// It has at least one module, or fails.
absl::StatusOr<Build> ReadBuild(const std::vector<std::string>& paths);

}  // namespace kiln::report
