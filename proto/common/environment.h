// Reads settings from the environment, as shells, CI files and container images write them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

// "" if it is not set.
std::string Environment(const char* name);

// 1, true, yes or on; 0, false, no, off or nothing. Either case will do.
std::optional<bool> ParseSwitch(const std::string& word);

// A variable that is on or off. INVALID_ARGUMENT if it is neither.
absl::StatusOr<bool> ReadSwitch(const char* name);

// Replaces a leading "~" with $HOME, which a shell does only for an unquoted word of its own.
// INVALID_ARGUMENT for "~user", or without a home.
absl::StatusOr<std::string> ExpandHome(const std::string& path);

}  // namespace kiln
