// Values by key, in a Redis that a farm's daemons share. It is a second tier and never a
// dependency: a look-up that fails or is slow is a miss, and writes are made in the background.
// Thread-safe.
#pragma once

#include <atomic>

#include "kiln/v1/service.pb.h"
#include "server/daemon/cache/entry.h"
#include "server/daemon/cache/redis_readers.h"
#include "server/daemon/cache/write_behind.h"

namespace kiln {

struct SharedCacheOptions {
  RedisServer server;
  // See signed_entry.h.
  std::string secret;
};

class SharedStore {
 public:
  SharedStore(SharedCacheOptions options, uint64_t max_backlog_bytes, Warn warn);

  // One value for each key, in one round trip.
  std::vector<CachedValue> Find(std::span<const CacheKey> keys, uint64_t max_value_bytes,
                                const MayUnpack& may_unpack = nullptr);
  // A null value removes its key.
  void Insert(std::vector<KeyedValue> entries) { writer_.Add(std::move(entries)); }
  void Flush(std::chrono::steady_clock::time_point deadline) { writer_.Flush(deadline); }

  // Leaves out the hits and misses, which ResultCache counts.
  v1::CacheStats::Shared Stats() const;

 private:
  bool Write(std::span<const KeyedValue> entries);

  const SharedCacheOptions options_;
  const Warn warn_;
  std::atomic<uint64_t> rejected_ = 0, writes_ = 0, write_errors_ = 0, too_large_ = 0;
  RedisReaders readers_;
  // These two are the writer's thread's.
  RedisConnection connection_;
  bool writes_are_failing_ = false;
  WriteBehind writer_;
};

}  // namespace kiln
