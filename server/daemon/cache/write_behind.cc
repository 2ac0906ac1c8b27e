#include "server/daemon/cache/write_behind.h"

namespace kiln {
namespace {

constexpr std::chrono::seconds kRetryPause{1};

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
    if (write.value != nullptr && bytes_ + SizeOf(write) > max_bytes_) {
      ++dropped_;
      continue;
    }
    bytes_ += SizeOf(write);
    ++added_;
    backlog_.push_back(std::move(write));
  }
  has_work_.notify_one();
}

void WriteBehind::Flush(std::chrono::steady_clock::time_point deadline) {
  MutexLock lock(mutex_);
  progressed_.wait_until(
      lock, deadline, [this, wanted = added_]() KILN_REQUIRES(mutex_) { return done_ >= wanted; });
}

void WriteBehind::Run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (has_work_.wait(lock, stop, [&]() KILN_REQUIRES(mutex_) { return !backlog_.empty(); }) &&
         !stop.stop_requested()) {
    std::vector<KeyedValue> batch;
    uint64_t batch_bytes = 0;
    for (; !backlog_.empty() && batch_bytes < batch_bytes_; backlog_.pop_front()) {
      batch_bytes += SizeOf(backlog_.front());
      batch.push_back(std::move(backlog_.front()));
    }
    lock.unlock();
    const bool written = store_(batch);
    lock.lock();
    bytes_ -= batch_bytes;
    if (!written) {
      backlog_.insert(backlog_.begin(), batch.begin(), batch.end());
      dropped_ +=
          std::erase_if(backlog_, [](const KeyedValue& write) { return write.value != nullptr; });
      bytes_ = 0;
      for (const KeyedValue& removal : backlog_) bytes_ += SizeOf(removal);
    }
    done_ = added_ - backlog_.size();
    progressed_.notify_all();
    if (!written && !backlog_.empty())
      has_work_.wait_for(lock, stop, kRetryPause, [] { return false; });
  }
}

}  // namespace kiln
