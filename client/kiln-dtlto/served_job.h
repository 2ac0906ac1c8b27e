// Runs one ThinLTO back-end job on the service.
#pragma once

#include <optional>

#include "client/kiln-dtlto/job_file.h"
#include "client/kiln-dtlto/link_settings.h"
#include "client/support/local.h"

namespace kiln::dtlto {

// Writes the job's files and prints its messages, or says why not. Thread-safe.
std::optional<Local> RunOnService(const LinkSettings& link, const Job& job);

}  // namespace kiln::dtlto
