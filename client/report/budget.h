// Reads a budget file, whose grammar is budget.proto, and says which functions its rules cover.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/report/budget.pb.h"
#include "client/report/comparison.h"

namespace kiln::report {

// Refuses a key that it does not know, and a rule or a file that sets no limit.
absl::StatusOr<Budget> ReadBudget(const std::string& path);

bool SetsLimits(Budget budget);

bool Covers(const Rule& rule, const Function& function);
// `file` is where the function is defined, if that is known.
bool Covers(const Rule& rule, const Module& module, const std::string& name,
            const std::string& file);
bool MatchesName(const std::string& pattern, const std::string& name);

bool HasKernelLimit(const Rule& rule);
bool HasStackFacts(const Rule& rule);
// It has no key but those about the stack along calls.
bool IsOnlyAboutCalls(const Rule& rule);
// `object` is a path within the build's folder.
bool MayBeUnmeasured(const Budget& budget, const std::string& object);

// For messages: `function { name: "blur*" }`.
std::string Describe(const Rule& rule);

}  // namespace kiln::report
