#include "server/daemon/dispatch/single_flight.h"

#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<std::optional<JobResult>> SingleFlight::Follow(const Waiter& waiter) {
  MutexLock lock(mutex_);
  const CacheKey* key = nullptr;
  ASSIGN_OR_RETURN(const auto followed, AwaitShared(waiter, key));
  lock.unlock();
  return followed != nullptr ? std::optional(followed->CopyResult()) : std::nullopt;
}

absl::StatusOr<JobResult> SingleFlight::Run(const Waiter& waiter, Queue::Ticket& ticket,
                                            const Work& work) {
  MutexLock lock(mutex_);
  const CacheKey* key = nullptr;
  ASSIGN_OR_RETURN(const auto followed, AwaitShared(waiter, key));
  if (followed != nullptr) {
    lock.unlock();
    return followed->CopyResult();
  }
  const std::shared_ptr<SharedJob> job(new SharedJob{waiter.keys.named, ticket});
  jobs_.emplace(*key, job);
  lock.unlock();

  // Someone may join just as the leader gives up. They then find no result, and lead a new job.
  absl::StatusOr<JobResult> result = work([&] {
    const absl::Status own = waiter.check_cancelled();
    const MutexLock relock(mutex_);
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
  const MutexLock lock(mutex_);
  return followers_;
}

JobResult SingleFlight::SharedJob::CopyResult() const {
  JobResult copy = result.value_or(JobResult());
  copy.response.set_cache_hit(copy.response.outcome() == v1::CompileResponse::COMPILED);
  return copy;
}

absl::StatusOr<std::shared_ptr<SingleFlight::SharedJob>> SingleFlight::AwaitShared(
    const Waiter& waiter, const CacheKey*& key) {
  const CacheKeys& keys = waiter.keys;
  key = jobs_.contains(keys.named) ? &keys.named : &keys.unnamed;
  for (auto found = jobs_.find(*key); found != jobs_.end(); found = jobs_.find(*key)) {
    std::shared_ptr<SharedJob> job = found->second;
    job->ticket.AlsoServe(waiter.claim);
    ++job->followers;
    ++followers_;
    absl::Status waiting;
    while (waiting.ok() &&
           !job->changed.wait_for(mutex_, kCancelCheckInterval, [&] { return job->has_ended; })) {
      waiting = waiter.check_cancelled();
    }
    --job->followers;
    --followers_;
    RETURN_IF_ERROR(waiting);
    if (!job->result) continue;
    if (!job->result->depends_on_names || job->named_key == keys.named) return job;
    // A result that depends on its inputs' names is of no use under other names.
    key = &keys.named;
  }
  return nullptr;
}

}  // namespace kiln
