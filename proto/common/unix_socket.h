// Connects to a Unix socket, however long its path is.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/common/unique_fd.h"

namespace kiln {

// A non-blocking socket, or UNAVAILABLE.
absl::StatusOr<UniqueFd> ConnectUnix(const std::filesystem::path& path);

// The user at the other end, as the kernel knows it.
std::optional<uid_t> UserOfUnixPeer(int connection);

}  // namespace kiln
