#include "server/daemon/dispatch/ways.h"

#include "proto/common/status.h"
#include "server/daemon/dispatch/unit_settings.h"

namespace kiln {
namespace {

absl::StatusOr<JobResult> RunIncrementally(Pool& pool, const PlannedJob& job) {
  std::string reason;
  if (const char* in_request = WholeReason(job.request)) {
    reason = in_request;
  } else {
    const Plan plan = {worker::Assignment::PLANNER, worker::Assignment::UNITS,
                       SettingsOf(job.request)};
    ASSIGN_OR_RETURN(PlanEnd end, RunPlan(pool, job, plan));
    if (!end.event.has_whole_reason()) {
      ASSIGN_OR_RETURN(JobResult result, ResultOf(std::move(end.event)));
      result.response.mutable_incremental()->set_units(end.units);
      result.response.mutable_incremental()->set_reused_units(end.reused_units);
      return result;
    }
    reason = end.event.whole_reason();
  }
  ASSIGN_OR_RETURN(JobResult result, pool.Run(job.request, job.hooks, job.deadline));
  result.response.mutable_incremental()->set_whole_reason(reason);
  return result;
}

absl::StatusOr<JobResult> RunWithoutSearch(Pool& pool, const PlannedJob& job) {
  return job.request.incremental() ? RunIncrementally(pool, job)
                                   : pool.Run(job.request, job.hooks, job.deadline);
}

absl::StatusOr<JobResult> RunStock(Pool& pool, const PlannedJob& job) {
  v1::CompileRequest stock = job.request;
  stock.mutable_pipeline()->set_stock(true);
  return pool.Run(stock, job.hooks, job.deadline);
}

absl::StatusOr<JobResult> RunSearch(Pool& pool, const PlannedJob& job) {
  PlanEnd end;
  if (const char* in_request = IdleReason(job.request)) {
    end.event.set_whole_reason(in_request);
  } else {
    const Plan plan = {worker::Assignment::SEARCHER, worker::Assignment::TRIALS,
                       TrialSettingsOf(job.request)};
    ASSIGN_OR_RETURN(end, RunPlan(pool, job, plan));
  }
  const std::string reason = end.event.whole_reason();
  const bool was_compared = end.event.has_stock_bytes();
  const uint64_t stock_bytes = end.event.stock_bytes();
  ASSIGN_OR_RETURN(JobResult result, reason.empty() ? ResultOf(std::move(end.event))
                                     : was_compared ? RunStock(pool, job)
                                                    : RunWithoutSearch(pool, job));
  v1::Search& search = *result.response.mutable_search();
  search.set_version(pool.capabilities().search_version());
  if (reason.empty() || was_compared) {
    search.set_units(end.units);
    search.set_reused_units(end.reused_units);
  }
  if (!reason.empty()) {
    search.set_idle_reason(reason);
    search.set_stock_bytes(stock_bytes);
    search.set_bytes(stock_bytes);
  }
  return result;
}

}  // namespace

absl::StatusOr<JobResult> RunJob(Pool& pool, const PlannedJob& job) {
  // A caller hears of each phase once, even if the job starts again.
  v1::Phase reached = v1::QUEUE;
  const JobHooks hooks = {.check_cancelled = job.hooks.check_cancelled,
                          .on_phase =
                              [&](v1::Phase phase) {
                                if (phase > reached) job.hooks.on_phase(reached = phase);
                              },
                          .on_progress = job.request.search() ? job.hooks.on_progress : nullptr};
  const PlannedJob watched = {job.request, job.ticket, job.cache, job.origin, hooks, job.deadline};
  if (job.request.search()) return RunSearch(pool, watched);
  return job.request.incremental() ? RunIncrementally(pool, watched) : pool.Run(job.request, hooks);
}

}  // namespace kiln
