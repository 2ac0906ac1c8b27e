// Makes a store's writes on a thread of its own, in order, so that no request waits for them. The
// backlog is bounded: past that, a write is dropped. Thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <span>
#include <thread>
#include <vector>

#include "proto/common/mutex.h"
#include "server/daemon/cache/value.h"

namespace kiln {

class WriteBehind {
 public:
  // Makes a batch of writes, in which a null value is a removal. It is all removals or has none.
  // False means that it failed. Values are then dropped, and removals are tried again each second.
  using Store = std::function<bool(std::span<const KeyedValue>)>;

  WriteBehind(uint64_t max_bytes, Store store, uint64_t batch_bytes = 512 << 10);

  void Add(std::vector<KeyedValue> writes);
  // Waits for the writes that were added before now, and says whether they ended. The destructor
  // does not wait.
  bool Flush(std::chrono::steady_clock::time_point deadline);

  uint64_t dropped() const { return dropped_; }

 private:
  void Run(const std::stop_token& stop);

  const uint64_t max_bytes_;
  const Store store_;
  const uint64_t batch_bytes_;
  std::atomic<uint64_t> dropped_ = 0;

  Mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable progressed_;
  std::deque<KeyedValue> backlog_ KILN_GUARDED_BY(mutex_);
  uint64_t bytes_ KILN_GUARDED_BY(mutex_) = 0;
  // Counts of writes.
  uint64_t added_ KILN_GUARDED_BY(mutex_) = 0;
  uint64_t done_ KILN_GUARDED_BY(mutex_) = 0;
  std::jthread thread_;
};

}  // namespace kiln
