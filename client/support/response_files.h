// Reads the files that a command names as @FILE, as clang and LLD do.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln {

enum class Quoting { kGnu, kWindows };

// Replaces each @FILE by its words, at any depth. A word whose file is missing stays. Relative
// names are from `folder`. FAILED_PRECONDITION for a pipe, which can be read only once, and by the
// tool.
absl::StatusOr<Command> ExpandResponseFiles(Command words, const std::filesystem::path& folder = {},
                                            Quoting quoting = Quoting::kGnu);

}  // namespace kiln
