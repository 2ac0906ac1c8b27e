// Keeps forks ready, so that a job waits neither for its own fork nor for the last one's exit.
// A thread of its own does both. Thread-safe.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "proto/common/frames.h"
#include "proto/common/mutex.h"
#include "server/daemon/pool/warm_parent.h"

namespace kiln {

class Spares {
 public:
  Spares(WarmParent parent, size_t count);

  // Waits until the parent is warm. Call it once, first.
  absl::StatusOr<v1::Capabilities> AwaitStart() { return started_.get_future().get(); }

  // UNAVAILABLE if no fork can be had.
  absl::StatusOr<std::unique_ptr<Process>> Take(const CancelCheck& check_cancelled);
  // Stops and reaps the process, soon.
  void Retire(std::unique_ptr<Process> process);

  bool can_fork() const { return can_fork_; }
  uint64_t parent_restarts() const { return parent_restarts_; }

 private:
  void Supply(const std::stop_token& stop);

  WarmParent parent_;
  const size_t count_;
  std::promise<absl::StatusOr<v1::Capabilities>> started_;
  std::atomic<bool> can_fork_ = true;
  std::atomic<uint64_t> parent_restarts_ = 0;

  Mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_spare_;
  std::deque<std::unique_ptr<Process>> ready_ KILN_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Process>> retired_ KILN_GUARDED_BY(mutex_);
  absl::Status last_fork_ KILN_GUARDED_BY(mutex_);

  std::jthread thread_;
};

}  // namespace kiln
