// The daemon's side of an incremental compile. One fork plans: it orders units, and joins their
// results. The daemon answers each order from the cache, or has other forks compile it.
//
// The planner has read the caller's module, so nothing that it says is trusted. The daemon derives
// each key from the unit's own bytes, and stores only what a fork made of those bytes.
#pragma once

#include "server/cache/result_cache.h"
#include "server/pool/pool.h"
#include "server/pool/queue.h"

namespace kiln {

struct IncrementalJob {
  const v1::CompileRequest& request;
  // The job holds one of its turns throughout.
  Queue::Ticket& ticket;
  // Null to compile every unit.
  ResultCache* cache;
  bool may_write;
  const Caller& caller;
};

// As Pool::Run, to which it turns if the module must be compiled whole.
absl::StatusOr<JobResult> RunIncrementally(Pool& pool, const IncrementalJob& job);

}  // namespace kiln
