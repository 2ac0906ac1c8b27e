#include "server/daemon/cache/write_behind.h"

#include <algorithm>

namespace kiln {
namespace {

constexpr std::chrono::seconds kRetryPause{1};

bool IsRemoval(const KeyedValue& write) { return write.value == nullptr; }

uint64_t SizeOf(const KeyedValue& write) {
  return sizeof(write) + write.key.size() + (write.value ? write.value->size() : 0);
}

}  // namespace

WriteBehind::WriteBehind(uint64_t max_bytes, Store store, uint64_t batch_bytes)
    : max_bytes_(max_bytes),
      store_(std::move(store)),
      batch_bytes_(batch_bytes),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void WriteBehind::Add(std::vector<KeyedValue> writes) {
  if (writes.empty()) return;
  const MutexLock lock(mutex_);
  for (KeyedValue& write : writes) {
    // A removal is of an entry that is wrong, so it always goes.
    if (!IsRemoval(write) && bytes_ + SizeOf(write) > max_bytes_) {
      ++dropped_;
      continue;
    }
    bytes_ += SizeOf(write);
    ++added_;
    backlog_.push_back(std::move(write));
  }
  has_work_.notify_one();
}

bool WriteBehind::Flush(std::chrono::steady_clock::time_point deadline) {
  MutexLock lock(mutex_);
  return progressed_.wait_until(
      lock, deadline, [this, wanted = added_]() KILN_REQUIRES(mutex_) { return done_ >= wanted; });
}

void WriteBehind::Run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (has_work_.wait(lock, stop, [&]() KILN_REQUIRES(mutex_) { return !backlog_.empty(); }) &&
         !stop.stop_requested()) {
    std::vector<KeyedValue> batch;
    uint64_t batch_bytes = 0;
    const bool removes = IsRemoval(backlog_.front());
    for (;
         !backlog_.empty() && batch_bytes < batch_bytes_ && IsRemoval(backlog_.front()) == removes;
         backlog_.pop_front()) {
      batch_bytes += SizeOf(backlog_.front());
      batch.push_back(std::move(backlog_.front()));
    }
    lock.unlock();
    const bool written = store_(batch);
    lock.lock();
    if (!written && removes) {
      backlog_.insert(backlog_.end(), batch.begin(), batch.end());
    } else {
      bytes_ -= batch_bytes;
      dropped_ += written ? 0 : batch.size();
    }
    done_ = added_ - backlog_.size();
    progressed_.notify_all();
    if (written || !removes) continue;
    has_work_.wait_for(lock, stop, kRetryPause, [&]() KILN_REQUIRES(mutex_) {
      return !std::ranges::all_of(backlog_, IsRemoval);
    });
  }
}

}  // namespace kiln
