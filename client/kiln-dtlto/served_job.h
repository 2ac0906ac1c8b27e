// Runs one ThinLTO back-end job: on the service if it can, and otherwise with clang, here.
#pragma once

#include "client/kiln-dtlto/job_file.h"
#include "client/support/exit_status.h"

namespace kiln::dtlto {

// Prints its own messages. Thread-safe.
ExitStatus RunJob(const Job& job);

}  // namespace kiln::dtlto
