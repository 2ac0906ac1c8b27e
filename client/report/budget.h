// Reads a budget file, whose grammar is budget.proto, and says which functions its rules cover.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/report/budget.pb.h"
#include "client/report/comparison.h"

namespace kiln::report {

// Refuses a key that it does not know, and a rule or a file that sets no limit.
absl::StatusOr<Budget> ReadBudget(const std::string& path);

bool Covers(const Rule& rule, const Function& function);
bool HasKernelLimit(const Rule& rule);
// `object` is a path within the build's folder.
bool MayBeUnmeasured(const Budget& budget, const std::string& object);

// For messages: `function { name: "blur*" }`.
std::string Describe(const Rule& rule);

}  // namespace kiln::report
