// The command line of the LLD that runs this program. It has the settings that the job file lacks.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln::dtlto {

// As in "22.1.8", of the LLVM library that this process has loaded.
std::string LlvmVersion();

struct Linker {
  // With its response files read.
  Command arguments;
  std::filesystem::file_time_type started;
};

// Fails if no LLD is among this process's ancestors, or if it has another version of LLVM, whose
// code would differ.
absl::StatusOr<Linker> FindLinker();

}  // namespace kiln::dtlto
