// Finds or starts the daemon that serves one user when no server is named.
//
// Its socket is the only record of it: no process id is stored. The socket is in a folder that is
// the user's alone, and is named after kilnd's build and settings, so that a client never meets a
// daemon from before an upgrade, or one that would ignore its KILND_ variables or its configuration
// file.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "proto/common/unique_fd.h"

namespace kiln {

// Both give a connected socket, or UNAVAILABLE.
absl::StatusOr<UniqueFd> ConnectToPrivateDaemon();

// Starting takes a moment, in which an error from `keep_waiting` ends the wait.
absl::StatusOr<UniqueFd> ConnectOrStartPrivateDaemon(
    const std::function<absl::Status()>& keep_waiting);

// Whether the daemon did not start because it refused a setting. To try again is then no use.
bool IsForWrongSettings(const absl::Status& status);

}  // namespace kiln
