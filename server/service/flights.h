// Lets identical jobs that are in flight together share one compile. The first caller's thread runs
// it, and goes on running it for the others if its own caller leaves. Thread-safe.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "server/cache/key.h"
#include "server/pool/pool.h"

namespace kiln {

class Flights {
 public:
  using Work = std::function<absl::StatusOr<JobResult>(const Patience& anyone_waits)>;

  // Runs `work`, or waits for the same work on another thread. `shared` says which.
  absl::StatusOr<JobResult> Run(const CacheKeys& keys, const Patience& patience, const Work& work,
                                bool& shared);

 private:
  struct Flight {
    CacheKey named_key;
    int followers = 0;
    bool landed = false;
    // Empty if the leader has nothing that others can use.
    std::optional<JobResult> result;
    std::condition_variable changed;
  };

  absl::StatusOr<JobResult> Lead(const CacheKey& key, const std::shared_ptr<Flight>& flight,
                                 const Patience& patience, const Work& work);

  std::mutex mutex_;
  std::map<CacheKey, std::shared_ptr<Flight>> flights_;
};

}  // namespace kiln
