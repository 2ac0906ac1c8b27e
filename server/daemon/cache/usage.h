// The running total of a cache folder's size, in a file that all of the folder's daemons share, so
// that neither a start nor a write has to list the folder.
//
//   <file> ::= <bytes> " " <entries> "\n"      Two decimal numbers of 20 digits.
//
// It is an estimate. It is raised before an entry appears, so a crash leaves it high, and every
// sweep corrects it. Thread-safe, and safe between processes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"

namespace kiln {

struct Usage {
  int64_t bytes = 0;
  int64_t entries = 0;

  friend Usage operator+(Usage a, Usage b) { return {a.bytes + b.bytes, a.entries + b.entries}; }
  friend Usage operator-(Usage a, Usage b) { return {a.bytes - b.bytes, a.entries - b.entries}; }
};

// Empty if the file is missing or damaged.
std::optional<Usage> ReadUsage(const std::filesystem::path& file);

// Applies `change` under a lock, and returns the new total. Both may be empty, as above.
absl::StatusOr<std::optional<Usage>> UpdateUsage(
    const std::filesystem::path& file,
    const std::function<std::optional<Usage>(std::optional<Usage>)>& change);

}  // namespace kiln
