// Lets identical jobs that are in flight together share one compile. The first caller's thread runs
// it, and goes on running it for the others if its own caller leaves. A flight begins once its
// inputs are here, so nobody waits on another's upload, and a follower lends the job its claim, so
// nobody waits longer than in a place of their own. Thread-safe.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "server/daemon/cache/key.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

class Flights {
 public:
  using Work = std::function<absl::StatusOr<JobResult>(const Patience& anyone_waits)>;

  struct Passenger {
    const CacheKeys& keys;
    const Claim& claim;
    const Patience& patience;
  };

  // Waits for an identical job. Empty if there is none, or if it ends without a result to share.
  absl::StatusOr<std::optional<JobResult>> Follow(const Passenger& passenger);

  // Runs `work`, for which `ticket` is the place, unless an identical job has begun meanwhile.
  absl::StatusOr<JobResult> Run(const Passenger& passenger, Queue::Ticket& ticket,
                                const Work& work);

  uint32_t followers() const;

 private:
  struct Flight {
    CacheKey named_key;
    // Valid until it lands.
    Queue::Ticket& ticket;
    int followers = 0;
    bool landed = false;
    // Empty if the leader has nothing that others can use.
    std::optional<JobResult> result = {};
    std::condition_variable changed = {};
  };

  // Follows flights until one has a result for this passenger, or until none is left under `key`.
  absl::StatusOr<std::optional<JobResult>> Board(std::unique_lock<std::mutex>& lock,
                                                 const Passenger& passenger, const CacheKey*& key);

  mutable std::mutex mutex_;
  std::map<CacheKey, std::shared_ptr<Flight>> flights_;
  uint32_t followers_ = 0;
};

}  // namespace kiln
