// What kilnd checks of its settings beyond their parser: the names of its variables.
#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"

namespace kiln {

// Refuses a KILND_ variable that is not among the `known`, since its setting would be lost.
absl::Status CheckVariableNames(const std::set<std::string>& known);

}  // namespace kiln
