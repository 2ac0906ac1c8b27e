// Reads the files that a command names as @FILE, as clang and LLD do.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln {

// Replaces each @FILE by its words, at any depth. A word whose file is missing stays. Relative
// names are from `folder`. FAILED_PRECONDITION for a pipe, which only the tool itself may read.
absl::StatusOr<Command> ExpandResponseFiles(const Command& words,
                                            const std::filesystem::path& folder = {});

}  // namespace kiln
