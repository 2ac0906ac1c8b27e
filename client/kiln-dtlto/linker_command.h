// The command line of the LLD that runs this program. It has the settings that the job file lacks.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln::dtlto {

// As in "22.1.8", of the LLVM library that this process has loaded.
std::string LlvmVersion();

// LLD's arguments, with its response files read. Fails if no LLD is among this process's ancestors,
// or if it has another version of LLVM, whose code would differ.
absl::StatusOr<Command> ReadLinkerArguments();

}  // namespace kiln::dtlto
