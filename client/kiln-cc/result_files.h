// The files that a command wrote: read for its record, and written again for a direct hit.
#pragma once

#include "absl/status/status.h"
#include "client/driver/front_end.pb.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

inline constexpr size_t kMaxResultBytes = 256 << 20;

// Fails if one is not an ordinary file, or if they are too large to keep.
absl::Status ReadResultFiles(const Observations& observed, Result& result);

// Fails where clang would, and for a file that `command` gives no name to: a record comes from the
// daemon, which may choose an object's bytes, but not where they go.
absl::Status WriteResultFiles(const Result& result, const Command& command);

}  // namespace kiln::cc
