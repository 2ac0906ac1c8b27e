#include "server/daemon/cache/memory_store.h"

namespace kiln {
namespace {

uint64_t Footprint(const KeyedValue& entry) {
  constexpr uint64_t kNodeBytes = 192;
  return kNodeBytes + entry.key.size() + entry.value->capacity();
}

}  // namespace

std::vector<CachedValue> MemoryStore::Find(std::span<const CacheKey> keys) {
  std::vector<CachedValue> values(keys.size());
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const auto found = by_key_.find(keys[i]); found != by_key_.end()) {
      by_use_.splice(by_use_.end(), by_use_, found->second);
      values[i] = found->second->value;
    }
  }
  return values;
}

void MemoryStore::Insert(std::vector<KeyedValue> entries) {
  const MutexLock lock(mutex_);
  for (KeyedValue& entry : entries) {
    Remove(entry.key);
    if (entry.value == nullptr || Footprint(entry) > max_bytes_) continue;
    bytes_ += Footprint(entry);
    const auto added = by_use_.insert(by_use_.end(), std::move(entry));
    by_key_.emplace(added->key, added);
    while (bytes_ > max_bytes_) Remove(by_use_.front().key);
  }
}

void MemoryStore::Clear() {
  const MutexLock lock(mutex_);
  by_key_.clear();
  by_use_.clear();
  bytes_ = 0;
}

uint64_t MemoryStore::bytes() const {
  const MutexLock lock(mutex_);
  return bytes_;
}

void MemoryStore::Remove(std::string_view key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return;
  const auto entry = found->second;
  bytes_ -= Footprint(*entry);
  by_key_.erase(found);
  by_use_.erase(entry);
}

}  // namespace kiln
