// The JSON file in which LLD describes a link's ThinLTO back-end jobs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln::dtlto {

struct Job {
  std::string module;
  std::string index;
  std::string object;
  // LLD's number for it, which names its split DWARF and its remarks.
  unsigned task = 0;
  std::vector<std::string> imports;
  // For CompileRequest.local_symbols. They are not in the file: FindLocalSymbols adds them.
  std::vector<uint64_t> local_symbols = {};
};

struct JobFile {
  // The clang command with which LLD would begin each job. It has few of the link's settings.
  Command compiler;
  std::vector<Job> jobs;
};

absl::StatusOr<JobFile> ParseJobFile(std::string_view json);

}  // namespace kiln::dtlto
