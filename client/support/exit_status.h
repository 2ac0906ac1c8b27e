// The exit statuses of Kiln's programs.
#pragma once

#include "absl/status/status.h"

namespace kiln {

// In rising order of gravity: a run over several inputs exits with the highest.
enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kNoService = 3 };

inline ExitStatus ExitStatusOf(const absl::Status& status) {
  if (status.ok()) return kDone;
  return absl::IsUnavailable(status) ? kNoService : kFailed;
}

}  // namespace kiln
