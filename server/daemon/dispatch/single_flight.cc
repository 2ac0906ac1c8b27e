#include "server/daemon/dispatch/single_flight.h"

#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<std::optional<JobResult>> SingleFlight::Follow(const Waiter& waiter) {
  std::unique_lock lock(mutex_);
  const CacheKey* key = nullptr;
  return AwaitShared(lock, waiter, key);
}

absl::StatusOr<JobResult> SingleFlight::Run(const Waiter& waiter, Queue::Ticket& ticket,
                                            const Work& work) {
  std::unique_lock lock(mutex_);
  const CacheKey* key = nullptr;
  ASSIGN_OR_RETURN(std::optional<JobResult> shared, AwaitShared(lock, waiter, key));
  if (shared) return *std::move(shared);
  const std::shared_ptr<SharedJob> job(new SharedJob{waiter.keys.named, ticket});
  jobs_.emplace(*key, job);
  lock.unlock();

  // Someone may join just as the leader gives up. They then find no result, and lead a new job.
  absl::StatusOr<JobResult> result = work([&] {
    const absl::Status own = waiter.check_cancelled();
    const std::scoped_lock relock(mutex_);
    return job->followers > 0 ? absl::OkStatus() : own;
  });
  lock.lock();
  jobs_.erase(*key);
  if (result.ok() && job->followers > 0) job->result = *result;
  job->has_ended = true;
  job->changed.notify_all();
  return result;
}

uint32_t SingleFlight::followers() const {
  const std::scoped_lock lock(mutex_);
  return followers_;
}

absl::StatusOr<std::optional<JobResult>> SingleFlight::AwaitShared(
    std::unique_lock<std::mutex>& lock, const Waiter& waiter, const CacheKey*& key) {
  const CacheKeys& keys = waiter.keys;
  key = jobs_.contains(keys.named) ? &keys.named : &keys.unnamed;
  for (auto found = jobs_.find(*key); found != jobs_.end(); found = jobs_.find(*key)) {
    const std::shared_ptr<SharedJob> job = found->second;
    job->ticket.AlsoServe(waiter.claim);
    ++job->followers;
    ++followers_;
    absl::Status waiting;
    while (waiting.ok() &&
           !job->changed.wait_for(lock, kCancelCheckInterval, [&] { return job->has_ended; })) {
      waiting = waiter.check_cancelled();
    }
    --job->followers;
    --followers_;
    RETURN_IF_ERROR(waiting);
    if (!job->result) continue;
    if (!job->result->depends_on_names || job->named_key == keys.named) {
      // The copy may be large, and a job that has ended does not change.
      lock.unlock();
      JobResult result = *job->result;
      result.response.set_cache_hit(result.response.outcome() == v1::CompileResponse::COMPILED);
      return std::optional(std::move(result));
    }
    // A result that depends on its inputs' names is of no use under other names.
    key = &keys.named;
  }
  return std::optional<JobResult>();
}

}  // namespace kiln
