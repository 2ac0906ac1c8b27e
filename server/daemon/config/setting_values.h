// What kilnd checks of its settings beyond their parser: sizes, and the names of its variables.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"

namespace kiln {

// "4096", "512MiB", "1.5 GB", "2g". Each unit is 1,024 of the one before.
std::optional<uint64_t> ParseSize(const std::string& text);

// Refuses a KILND_ variable that is not among the `known`, since its setting would be lost.
absl::Status CheckVariableNames(const std::set<std::string>& known);

}  // namespace kiln
