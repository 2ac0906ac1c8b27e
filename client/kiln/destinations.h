// Decides which files a compile will write, before anything is compiled.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/kiln/compile_command.h"

namespace kiln {

// For one input. Empty is none.
struct Destinations {
  std::string output;
  std::string remarks_yaml;
  std::string split_dwarf;
  std::string reproducer;
};

// One entry for each input. Fails if a file would be written twice, or over an input.
absl::StatusOr<std::vector<Destinations>> PlanDestinations(const CompileFlags& flags);

}  // namespace kiln
