// The JSON file in which LLD describes a link's ThinLTO back-end jobs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln::dtlto {

struct Job {
  // The clang command that would run it here: `common.args`, then the job's own.
  Command command;
  std::string module;
  std::string index;
  std::string object;
};

absl::StatusOr<std::vector<Job>> ParseJobFile(std::string_view json);

}  // namespace kiln::dtlto
