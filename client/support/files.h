// Reads the programs' inputs and writes their outputs. The path "-" is standard input or output.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// The most that kilnd's --max-input can be.
inline constexpr size_t kMaxFileBytes = 1 << 30;

// Refuses a file that no server could take, without reading it all.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// The same, for UTF-8 that a person may have saved. It drops a byte order mark.
absl::StatusOr<std::string> ReadText(const std::string& path);

// The order in which to start on the files, as indices, so that no long job starts when the others
// are nearly done.
std::vector<size_t> LargestFirst(const std::vector<std::string>& paths);

// What to do with an output that is a symbolic link. clang replaces it.
enum class Links { kFollow, kReplace };

// A reader sees the old file or the whole new one. What is not an ordinary file, such as /dev/null
// or a FIFO, is written in place.
absl::Status WriteFile(const std::string& path, std::string_view bytes,
                       Links links = Links::kFollow, mode_t mode = 0666);

}  // namespace kiln
