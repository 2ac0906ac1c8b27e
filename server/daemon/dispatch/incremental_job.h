// The daemon's side of an incremental compile. One fork plans: it requests units, and joins their
// results. The daemon answers each request from the cache, or has other forks compile it.
//
// The planner has read the caller's module, so nothing that it says is trusted. The daemon derives
// each key from the unit's own bytes, and stores only what a fork made of those bytes.
//
// Units end in any order, and which are compiled depends on the cache. Nothing that is stored may
// show either: all failures among units have one reason, and a limit is never grounds to compile
// whole.
#pragma once

#include "server/daemon/cache/result_cache.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/origin.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

struct IncrementalJob {
  const v1::CompileRequest& request;
  // The job holds one of its turns throughout.
  Queue::Ticket& ticket;
  // Null to compile every unit.
  ResultCache* cache;
  const Origin& origin;
  const JobHooks& hooks;
};

// As Pool::Run, to which it turns if the module must be compiled whole.
absl::StatusOr<JobResult> RunIncrementally(Pool& pool, const IncrementalJob& job);

}  // namespace kiln
