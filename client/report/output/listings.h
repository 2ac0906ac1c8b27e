// Chooses the functions whose assembly a page shows, and reads it from their binaries.
#pragma once

#include "absl/status/statusor.h"
#include "client/report/module.h"

namespace kiln::report {

// By the function's module and mangled name.
using Listings = std::map<std::pair<const Module*, std::string>, std::vector<binary::Instruction>>;

// Those that `patterns` match, or else kernels and then the largest functions, as far as they fit.
absl::StatusOr<Listings> ListFunctions(const std::vector<Module>& modules,
                                       const std::vector<std::string>& patterns);

}  // namespace kiln::report
