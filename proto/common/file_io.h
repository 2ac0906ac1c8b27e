// Whole files in and out.
#pragma once

#include <sys/types.h>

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

// From now on, standard input is a file in memory with these bytes.
absl::Status ReplaceStandardInput(std::string_view bytes);

// A reader sees the old file or the whole new one. It is written in `scratch_folder`, which must be
// on the same file system, and renamed.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes,
                         const std::filesystem::path& scratch_folder, mode_t mode = 0666);
// Whether it has the name of a file that ReplaceFile was writing.
bool IsScratchFile(const std::filesystem::path& path);

}  // namespace kiln
