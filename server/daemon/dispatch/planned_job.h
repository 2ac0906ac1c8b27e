// The daemon's side of a job that has units. One fork plans: it requests units, and makes a reply
// of their results. The daemon answers each request from the cache, or has other forks compile it.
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

struct PlannedJob {
  const v1::CompileRequest& request;
  // The job holds one of its turns throughout.
  Queue::Ticket& ticket;
  // Null to compile every unit.
  ResultCache* cache;
  const Origin& origin;
  const JobHooks& hooks;
  Fork::Deadline deadline;
};

struct Plan {
  worker::Assignment::Role planner;
  worker::Assignment::Role units;
  // All that the fork of a unit is told.
  v1::CompileRequest settings;
};

struct PlanEnd {
  // The planner's last, or one that speaks for it. A reason in it is short.
  worker::JobEvent event;
  uint32_t units = 0;
  uint32_t reused_units = 0;
};

absl::StatusOr<PlanEnd> RunPlan(Pool& pool, const PlannedJob& job, const Plan& plan);

}  // namespace kiln
