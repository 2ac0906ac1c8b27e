// Cancels a call whose caller stops sending or reading. Such a call holds a thread, and
// its bytes in the queue, and gRPC's synchronous reads and writes have no timeout. Thread-safe.
#pragma once

#include <grpcpp/server_context.h>

#include <chrono>
#include <functional>
#include <map>
#include <thread>

#include "proto/common/mutex.h"

namespace kiln {

class StallWatch {
 public:
  explicit StallWatch(std::chrono::nanoseconds timeout);

  // Returns what `transfer` does: one read or write on the call, which may take the timeout for
  // each of its `chunks`.
  bool During(grpc::ServerContext& call, uint64_t chunks, const std::function<bool()>& transfer);

 private:
  using Clock = std::chrono::steady_clock;

  void Watch(const std::stop_token& stop);

  const std::chrono::nanoseconds timeout_;
  Mutex mutex_;
  std::map<grpc::ServerContext*, Clock::time_point> deadlines_ KILN_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace kiln
