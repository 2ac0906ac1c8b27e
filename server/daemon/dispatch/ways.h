// The ways to compile a job, each of which turns to the next if it cannot: with a search,
// incrementally, and whole.
#pragma once

#include "server/daemon/dispatch/planned_job.h"

namespace kiln {

// As Pool::Run.
absl::StatusOr<JobResult> RunJob(Pool& pool, const PlannedJob& job);

}  // namespace kiln
