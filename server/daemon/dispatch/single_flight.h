// Lets identical jobs that are in flight together share one compile. The first caller, the leader,
// runs it, and goes on running it for its followers if its own client leaves. A job can be followed
// once its inputs are here, so nobody waits on another's upload. A follower lends the job its
// priority, so nobody waits longer than in a place of their own. Thread-safe.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <optional>

#include "proto/common/mutex.h"
#include "server/daemon/cache/key.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

class SingleFlight {
 public:
  using Work = std::function<absl::StatusOr<JobResult>(const CancelCheck& anyone_waits)>;

  struct Waiter {
    const CacheKeys& keys;
    const Claim& claim;
    const CancelCheck& check_cancelled;
  };

  // Waits for an identical job. Empty if there is none, or if it ends without a result to share.
  absl::StatusOr<std::optional<JobResult>> Follow(const Waiter& waiter);

  // Runs `work`, for which `ticket` is the place, unless an identical job has begun meanwhile.
  absl::StatusOr<JobResult> Run(const Waiter& waiter, Queue::Ticket& ticket, const Work& work);

  uint32_t followers() const;

 private:
  struct SharedJob {
    CacheKey named_key;
    // Valid until the job has ended.
    Queue::Ticket& ticket;
    int followers = 0;
    bool has_ended = false;
    // Empty if the leader has nothing that others can use.
    std::optional<JobResult> result = {};
    std::condition_variable_any changed = {};

    // The copy may be large. It needs no lock, since a job that has ended does not change.
    JobResult CopyResult() const;
  };

  // Follows jobs until one has a result for this waiter. Null once none is left under `key`.
  absl::StatusOr<std::shared_ptr<SharedJob>> AwaitShared(const Waiter& waiter, const CacheKey*& key)
      KILN_REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::map<CacheKey, std::shared_ptr<SharedJob>> jobs_ KILN_GUARDED_BY(mutex_);
  uint32_t followers_ KILN_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln
