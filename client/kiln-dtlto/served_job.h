// Runs one ThinLTO back-end job on the service.
#pragma once

#include <optional>

#include "client/kiln-dtlto/job_file.h"
#include "client/kiln-dtlto/link_settings.h"

namespace kiln::dtlto {

struct Declined {
  // To be counted.
  std::string reason;
  // What the service said.
  std::string detail = {};
};

// Writes the job's files and prints its messages, or says why not. Thread-safe.
std::optional<Declined> RunOnService(const LinkSettings& link, const Job& job);

}  // namespace kiln::dtlto
