// Remembers the driver's plans, since asking takes as long as compiling a small file.
//
// A plan is remembered for a set of flags: the names of the source, the object and the dependency
// file are left as blanks, provided that nothing else in the plan is made from them. Otherwise it
// is remembered for the exact command. It holds for the same compiler, folder and environment,
// while the toolchain's folders are unchanged, and only on the day that it was made.
//
//   <file> ::= <SHA-256 of body> <body>      in ~/.cache/kiln/launcher/plans
//   <body> ::= a serialised Memo
//
// A key picks one of a fixed number of files, which bounds the folder. Any fault is a miss.
#pragma once

#include <filesystem>

#include "client/driver/driver_plan.h"

namespace kiln::cc {

// ExactPlan, unless the answer is known. `compiler` is the command's program, with links resolved.
absl::StatusOr<Plan> PlanFor(const Command& command, const std::filesystem::path& compiler);

}  // namespace kiln::cc
