#include "server/daemon/cache/shared_store.h"

#include "absl/strings/str_cat.h"
#include "server/daemon/cache/signed_entry.h"

namespace kiln {
namespace {

// Compressed. Redis serves nobody else while it copies one, and a look-up must end in time.
constexpr uint64_t kMaxEntryBytes = 16 << 20;

}  // namespace

SharedStore::SharedStore(SharedCacheOptions options, uint64_t max_backlog_bytes, Warn warn)
    : options_(std::move(options)),
      warn_(std::move(warn)),
      readers_(options_.server, kMaxEntryBytes, warn_),
      connection_(options_.server),
      writer_(max_backlog_bytes, std::bind_front(&SharedStore::Write, this)) {}

std::vector<CachedValue> SharedStore::Find(std::span<const CacheKey> keys, uint64_t max_value_bytes,
                                           const MayUnpack& may_unpack) {
  std::vector<std::string> redis_keys;
  redis_keys.reserve(keys.size());
  for (const CacheKey& key : keys) redis_keys.push_back(RedisKeyFor(key));
  const std::vector<std::string> found = readers_.Get(redis_keys);

  std::vector<CachedValue> values(keys.size());
  bool warned = false;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].empty()) continue;
    if (const auto entry = CheckSignature(options_.secret, keys[i], found[i])) {
      if (auto value = DecodeEntry(keys[i], *entry, max_value_bytes, may_unpack); value.ok())
        values[i] = std::make_shared<const std::string>(*std::move(value));
      continue;
    }
    ++rejected_;
    if (std::exchange(warned, true)) continue;
    warn_(absl::StrCat("refused the shared cache's entry ", redis_keys[i],
                       ", whose signature is wrong; it is forged or damaged, or a daemon has "
                       "another --shared-cache-key-file"));
  }
  return values;
}

bool SharedStore::Write(std::span<const KeyedValue> entries) {
  std::vector<RedisConnection::Command> commands;
  for (const auto& [key, value] : entries) {
    if (value == nullptr) {
      commands.push_back({"DEL", RedisKeyFor(key)});
      continue;
    }
    const absl::StatusOr<std::string> entry = EncodeEntry(key, *value);
    std::string signed_entry = entry.ok() ? SignEntry(options_.secret, key, *entry) : "";
    if (signed_entry.empty() || signed_entry.size() > kMaxEntryBytes) {
      ++too_large_;
      continue;
    }
    commands.push_back({"SET", RedisKeyFor(key)});
    commands.back().push_back(std::move(signed_entry));
  }
  const absl::Status status = connection_.Run(commands);
  if (status.ok()) {
    writes_ += commands.size();
  } else {
    ++write_errors_;
  }
  // Warns once for each run of failed writes, unless the readers have reported an outage.
  if (!std::exchange(writes_are_failing_, !status.ok()) && !status.ok() && readers_.reachable()) {
    warn_(absl::StrCat("the shared cache at ", options_.server.name,
                       " takes no writes: ", status.message()));
  }
  return status.ok();
}

v1::CacheStats::Shared SharedStore::Stats() const {
  v1::CacheStats::Shared stats;
  stats.set_address(options_.server.name);
  stats.set_reachable(readers_.reachable());
  stats.set_rejected_entries(rejected_);
  stats.set_errors(readers_.errors() + write_errors_);
  stats.set_writes(writes_);
  stats.set_dropped_writes(writer_.dropped() + too_large_);
  return stats;
}

}  // namespace kiln
