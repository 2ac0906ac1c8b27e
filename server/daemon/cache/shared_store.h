// Values by key, in a store that daemons share. It is a last tier and never a dependency: a look-up
// that fails or is slow is a miss, and writes are made in the background. Thread-safe.
#pragma once

#include <atomic>

#include "kiln/v1/service.pb.h"
#include "server/daemon/cache/entry.h"
#include "server/daemon/cache/shared_readers.h"
#include "server/daemon/cache/write_behind.h"

namespace kiln {

struct SharedCacheOptions {
  std::shared_ptr<const remote::Store> store;
  // See signed_entry.h.
  std::string secret;
  bool read_only = false;
};

class SharedStore {
 public:
  SharedStore(SharedCacheOptions options, uint64_t max_backlog_bytes, Warn warn);
  ~SharedStore();

  // Elsewhere, each of a module's thousands would be a request.
  bool TakesUnits() const { return options_.store->HasCheapRequests(); }

  // One value for each key, in one round trip.
  std::vector<CachedValue> Find(std::span<const CacheKey> keys, uint64_t max_value_bytes,
                                const MayUnpack& may_unpack = nullptr);
  // A null value removes its key.
  void Insert(std::vector<KeyedValue> entries);
  // Waits no more than a moment for a store that is known to fail.
  void Flush(std::chrono::steady_clock::time_point deadline);

  v1::CheckSharedCacheResponse Check(const std::function<bool()>& is_cancelled);
  // Leaves out the hits and misses, which ResultCache counts.
  v1::CacheStats::Shared Stats() const;
  uint64_t written_bytes() const { return written_bytes_; }

 private:
  enum Outcome : uint8_t { kNone, kWorked, kFailed };

  bool Write(std::span<const KeyedValue> entries);
  void NoteFailedWrite(const absl::Status& status);

  const SharedCacheOptions options_;
  const Warn warn_;
  std::stop_source stop_;
  std::atomic<uint64_t> rejected_ = 0, writes_ = 0, written_bytes_ = 0;
  std::atomic<uint64_t> write_errors_ = 0, too_large_ = 0;
  std::atomic<Outcome> latest_write_ = kNone;
  Spell outage_, refusals_, forgeries_;
  mutable Mutex mutex_;
  std::string write_error_ KILN_GUARDED_BY(mutex_);
  SharedReaders readers_;
  // The writer's thread's.
  const std::unique_ptr<remote::Connection> connection_;
  WriteBehind writer_;
};

}  // namespace kiln
