// The folder that holds a user's private daemons' sockets.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace kiln {

// $XDG_RUNTIME_DIR/kiln or /tmp/kiln-UID, made if it is missing. Whoever could write there could
// stand in for the daemon, and anyone can take a name in /tmp. So if that folder is not the user's
// alone, this gives one beside it with a random ending, which later calls find again.
absl::StatusOr<std::filesystem::path> PrivateFolder();

}  // namespace kiln
