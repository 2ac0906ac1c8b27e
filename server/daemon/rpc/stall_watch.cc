#include "server/daemon/rpc/stall_watch.h"

#include <condition_variable>

namespace kiln {

StallWatch::StallWatch(std::chrono::nanoseconds timeout)
    : timeout_(timeout), thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

bool StallWatch::During(grpc::ServerContext& call, uint64_t chunks,
                        const std::function<bool()>& transfer) {
  MutexLock lock(mutex_);
  deadlines_[&call] = Clock::now() + std::min<Clock::duration>(timeout_, std::chrono::days(1)) *
                                         static_cast<int64_t>(chunks);
  lock.unlock();
  const bool moved = transfer();
  lock.lock();
  deadlines_.erase(&call);
  return moved;
}

void StallWatch::Watch(const std::stop_token& stop) {
  std::condition_variable_any never;
  MutexLock lock(mutex_);
  while (!never.wait_for(lock, stop, timeout_ / 4, [&] { return stop.stop_requested(); })) {
    for (const auto& [call, deadline] : deadlines_) {
      if (Clock::now() > deadline) call->TryCancel();
    }
  }
}

}  // namespace kiln
