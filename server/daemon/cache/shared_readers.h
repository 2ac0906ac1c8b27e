// Reads from a store within a fixed time, whatever the store, the network or the resolver does.
//
// Threads of its own hold the connections, and a caller waits for one of them until a deadline.
// After one failure the store is passed by, at no cost, until it answers a trial read in time. The
// first trial comes after a rest, which doubles with each relapse. Thread-safe.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "proto/common/mutex.h"
#include "server/daemon/cache/spell.h"
#include "server/daemon/cache/value.h"
#include "server/daemon/remote/store.h"

namespace kiln {

// What is wrong with a read that took longer than the store's timeout.
absl::Status TooSlow(const remote::Store& store);
// A miss gives nothing for its wait, so it should take no more than half of that.
absl::Status CheckTimeOfMiss(const remote::Store& store, std::chrono::nanoseconds time);

class SharedReaders {
 public:
  // It warns of an outage that begins `outage`, and of that one's end.
  SharedReaders(const remote::Store& store, Spell& outage, Warn warn);
  ~SharedReaders();

  // One value for each key, which is empty if there is none or if it did not come in time.
  std::vector<std::string> Get(std::span<const CacheKey> keys);

  // The store has been seen to work.
  void NoteReturn();

  bool reachable() const { return reachable_; }
  uint64_t errors() const { return errors_; }
  std::string latest_error() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct LookUp;

  void Serve();
  void Watch();
  absl::Status Read(std::span<const CacheKey> keys, const remote::Connection::OnValue& on_value);
  absl::Status NoteTime(Clock::time_point start, bool is_miss);
  void NoteFailure(const absl::Status& status, std::span<const CacheKey> keys);

  const remote::Store& store_;
  Spell& outage_;
  const Warn warn_;
  std::stop_source stop_;
  std::atomic<bool> reachable_ = true;
  std::atomic<uint64_t> errors_ = 0;
  Spell relapses_;

  mutable Mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable_any went_away_;
  std::deque<std::shared_ptr<LookUp>> pending_ KILN_GUARDED_BY(mutex_);
  // The last was used most lately, and so is the likeliest to be open.
  std::vector<std::unique_ptr<remote::Connection>> connections_ KILN_GUARDED_BY(mutex_);
  size_t idle_threads_ KILN_GUARDED_BY(mutex_) = 0;
  std::string latest_error_ KILN_GUARDED_BY(mutex_);
  bool has_warned_ KILN_GUARDED_BY(mutex_) = false;
  Clock::duration rest_ KILN_GUARDED_BY(mutex_) = {};
  Clock::time_point away_since_ KILN_GUARDED_BY(mutex_);
  // One after another, and when the last of them ended.
  int slow_misses_ KILN_GUARDED_BY(mutex_) = 0;
  Clock::time_point slow_miss_ended_ KILN_GUARDED_BY(mutex_);
  // Of the look-up that took too long. A store may be quick to miss, and slow to give a value.
  std::vector<CacheKey> failed_keys_ KILN_GUARDED_BY(mutex_);
  std::vector<std::jthread> readers_ KILN_GUARDED_BY(mutex_);
  std::jthread watcher_;
};

}  // namespace kiln
