// Confines a job's process for the rest of its life. It can compute, use the descriptors that it
// already has, and allocate up to its limit. It cannot open a file or a socket, start or signal a
// process, or map new code. A refused call fails with EPERM, so `.incbin` becomes a diagnostic.
#pragma once

#include "absl/status/status.h"
#include "kiln/v1/service.pb.h"

namespace kiln {

// The memory limit counts from what the process has mapped now.
absl::Status EnterSandbox(const v1::Limits& limits);

}  // namespace kiln
