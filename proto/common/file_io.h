// Whole files in and out, and where a user's Kiln keeps them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// OUT_OF_RANGE if there is more than `max_bytes`, which an ordinary file shows before it is read.
// Other failures are NOT_FOUND. `name` is for messages.
absl::StatusOr<std::string> ReadToEnd(int fd, const std::string& name, size_t max_bytes);
absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path, size_t max_bytes);

// Sets errno on failure.
bool WriteAll(int fd, std::string_view bytes);

// A reader sees the old file or the whole new one. It is written in `scratch_folder`, which must be
// on the same file system, and renamed.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes,
                         const std::filesystem::path& scratch_folder);

// Makes `folder`, which is inside `root`, if it is missing. If `root` is new, it is the user's
// alone.
absl::Status CreateFolder(const std::filesystem::path& root, const std::filesystem::path& folder);

// $XDG_CACHE_HOME/kiln or ~/.cache/kiln. Empty if the user has neither.
std::filesystem::path UserCacheFolder();

// "" if it is not set.
std::string Environment(const char* name);

}  // namespace kiln
