// Values by key, in memory, up to a size; the least recently used go first. It works in batches,
// since one edit asks for thousands. Thread-safe.
#pragma once

#include <list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/common/mutex.h"
#include "server/daemon/cache/value.h"

namespace kiln {

class MemoryStore {
 public:
  explicit MemoryStore(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  // One value for each key.
  std::vector<CachedValue> Find(std::span<const CacheKey> keys);
  // A null value removes its key.
  void Insert(std::vector<KeyedValue> entries);
  void Clear();

  uint64_t bytes() const;

 private:
  void Remove(std::string_view key) KILN_REQUIRES(mutex_);

  const uint64_t max_bytes_;
  mutable Mutex mutex_;
  // The most recently used is last.
  std::list<KeyedValue> by_use_ KILN_GUARDED_BY(mutex_);
  std::unordered_map<std::string_view, std::list<KeyedValue>::iterator> by_key_
      KILN_GUARDED_BY(mutex_);
  uint64_t bytes_ KILN_GUARDED_BY(mutex_) = 0;
};

}  // namespace kiln
