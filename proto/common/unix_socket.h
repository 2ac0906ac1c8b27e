// Connects to a Unix socket, however long its path is.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "proto/common/unique_fd.h"

namespace kiln {

// A non-blocking socket, or UNAVAILABLE.
absl::StatusOr<UniqueFd> ConnectUnix(const std::filesystem::path& path);

}  // namespace kiln
