#include "server/daemon/pool/spares.h"

#include "proto/common/status.h"

namespace kiln {

Spares::Spares(WarmParent parent, size_t count)
    : parent_(std::move(parent)),
      count_(count),
      thread_([this](const std::stop_token& stop) { Supply(stop); }) {}

absl::StatusOr<std::unique_ptr<Process>> Spares::Take(const CancelCheck& check_cancelled) {
  // Tasks come free as other jobs end.
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  MutexLock lock(mutex_);
  while (true) {
    while (!ready_.empty()) {
      // The oldest has had the longest to warm up.
      std::unique_ptr<Process> spare = std::move(ready_.front());
      ready_.pop_front();
      has_work_.notify_one();
      if (!spare->HasEnded()) return spare;
    }
    if (!last_fork_.ok() &&
        (!absl::IsResourceExhausted(last_fork_) || std::chrono::steady_clock::now() > give_up)) {
      return absl::UnavailableError(last_fork_.message());
    }
    has_spare_.wait_for(lock, kCancelCheckInterval);
    RETURN_IF_ERROR(check_cancelled());
  }
}

void Spares::Retire(std::unique_ptr<Process> process) {
  const MutexLock lock(mutex_);
  retired_.push_back(std::move(process));
  has_work_.notify_one();
}

void Spares::Supply(const std::stop_token& stop) {
  constexpr std::chrono::seconds kPauseAfterFailure{1};
  const auto capabilities = parent_.Start();
  started_.set_value(capabilities);
  if (!capabilities.ok()) return;

  MutexLock lock(mutex_);
  while (!stop.stop_requested()) {
    const bool short_of_spares = ready_.size() < count_;
    auto retired = std::exchange(retired_, {});
    if (!short_of_spares && retired.empty()) {
      has_work_.wait(lock, stop, [&]() KILN_REQUIRES(mutex_) {
        return ready_.size() < count_ || !retired_.empty();
      });
      continue;
    }
    lock.unlock();
    if (short_of_spares) {
      auto fork = parent_.Fork();
      can_fork_ = fork.ok();
      parent_restarts_ = parent_.restarts();
      lock.lock();
      last_fork_ = fork.status();
      if (fork.ok()) ready_.push_back(*std::move(fork));
      has_spare_.notify_all();
      lock.unlock();
    }
    retired.clear();
    lock.lock();
    if (!last_fork_.ok())
      has_work_.wait_for(lock, stop, kPauseAfterFailure,
                         [&]() KILN_REQUIRES(mutex_) { return !retired_.empty(); });
  }
}

}  // namespace kiln
