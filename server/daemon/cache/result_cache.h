// Remembers finished compiles, and the units of incremental ones. Losing an entry costs a
// recompile, so every fault here is a miss or a line in the log, and never the caller's error.
// Thread-safe.
//
//   a result or a record   disk, then the shared cache
//   a unit                 memory, then disk, then a shared cache that takes units
//   for a transient request: a memory of their own, and nothing else
//
// What a later tier has is copied to the earlier ones. A request waits for one write alone: that of
// its own result to disk.
#pragma once

#include <array>
#include <atomic>
#include <filesystem>
#include <optional>

#include "kiln/v1/service.pb.h"
#include "proto/common/mutex.h"
#include "server/daemon/cache/disk_store.h"
#include "server/daemon/cache/memory_store.h"
#include "server/daemon/cache/shared_store.h"

namespace kiln {

struct CacheOptions {
  std::filesystem::path folder;
  uint64_t max_bytes = 0;
  // For units, and a quarter of it for all that is transient.
  uint64_t max_memory_bytes = 0;
  // Changing it makes every entry a miss.
  std::string salt;
  // The share of hits to compile again and compare.
  double verify_share = 0;
  std::optional<SharedCacheOptions> shared;
};

class ResultCache {
 public:
  using Unit = CachedValue;
  enum Kind { kResult, kUnit, kRecord };
  enum Tier { kMemory, kDisk, kShared };
  static constexpr std::array kKindNames = {"result", "unit", "record"};
  static constexpr std::array kTierNames = {"memory", "disk", "shared"};

  ResultCache(CacheOptions options, v1::Capabilities capabilities, Warn warn);

  CacheKeys KeysFor(const v1::CompileRequest& request, std::string_view scope) const;

  std::optional<v1::CompileResponse> Find(const CacheKeys& keys,
                                          const MayUnpack& may_unpack = nullptr);
  // A second look, for a result that this daemon may have stored since Find.
  std::optional<v1::CompileResponse> FindLocally(const CacheKeys& keys,
                                                 const MayUnpack& may_unpack = nullptr);
  // Keeps only what compiled, or has a transcript: a crash or a limit may not happen again.
  void Insert(const CacheKeys& keys, const v1::CompileResponse& response, bool depends_on_names);

  // A unit's key may be any bytes, and need not cover the compiler's identity or the salt. Gives
  // one value for each key, null for a miss.
  std::vector<Unit> FindUnits(std::span<const CacheKey> keys, bool is_transient = false);
  // Without `may_write` nothing is kept, so no untrusted job can shape another's object.
  void InsertUnits(std::vector<std::pair<CacheKey, std::string>> units, bool may_write,
                   bool is_transient = false);

  // For a RecordStore: any bytes, by a name of any bytes, kept as results are. Null is a miss.
  // A read in order `to_change` a value stays on the disk, and counts as no look-up.
  CachedValue FindValue(std::string_view name, const MayUnpack& may_unpack, bool to_change);
  void InsertValue(std::string_view name, std::string value);
  // Counts a comparison of something that a client made with a fresh compile, and logs a
  // difference.
  void NoteComparison(const std::string& subject, bool agrees);

  // Whether to compile this hit again, and then to pass both results to Verify or VerifyUnit.
  bool ShouldVerify();
  // Says whether they agree, in all but times and memory. If not, that is counted and logged, and
  // the entry is removed from every tier.
  bool Verify(const CacheKeys& keys, const v1::CompileResponse& cached,
              const v1::CompileResponse& fresh);
  bool VerifyUnit(const CacheKey& key, std::string_view cached, std::string_view fresh);

  // Counts a request that could have been cached, by how it was answered.
  void CountAnswer(bool hit) { ++(hit ? hits_ : misses_); }
  void CountUnits(uint64_t hits, uint64_t misses);

  // Waits for the writes that are under way.
  void Flush(std::chrono::nanoseconds timeout);
  // Leaves the shared cache alone, which other daemons depend on.
  absl::Status Clear();
  v1::VerifyCacheResponse Check();
  // FAILED_PRECONDITION if there is none.
  absl::StatusOr<v1::CheckSharedCacheResponse> CheckShared(
      const std::function<bool()>& is_cancelled) const;

  v1::CacheStats Stats() const;
  uint64_t look_ups(Kind kind, Tier tier, bool hit) const { return look_ups_[kind][tier][hit]; }
  uint64_t memory_bytes() const { return memory_.bytes() + transient_.bytes(); }
  const CacheOptions& options() const { return options_; }

 private:
  CacheKey StoredKeyOfUnit(const CacheKey& key) const;
  absl::StatusOr<std::string> ReadDisk(const CacheKey& key, const MayUnpack& may_unpack = nullptr);
  void WriteDisk(std::span<const KeyedValue> entries);
  std::vector<CachedValue> ReadMemory(MemoryStore& store, std::span<const CacheKey> keys);
  void WriteMemory(MemoryStore& store, std::vector<KeyedValue> entries);
  void NoteWrite(const absl::Status& status);
  std::vector<CachedValue> FindShared(std::span<const CacheKey> keys,
                                      const MayUnpack& may_unpack = nullptr);
  void RemoveMismatch(std::span<const CacheKey> stored_keys);
  v1::CacheStats::Tier StatsOf(Tier tier, uint64_t written_bytes, uint64_t errors) const;
  void CountLookUps(Kind kind, Tier tier, uint64_t hits, uint64_t total);

  const CacheOptions options_;
  const v1::Capabilities capabilities_;
  const Warn warn_;
  std::atomic<uint64_t> hits_ = 0, misses_ = 0, unit_hits_ = 0, unit_misses_ = 0;
  std::atomic<uint64_t> damaged_ = 0, failed_writes_ = 0;
  std::atomic<uint64_t> verifiable_ = 0, verified_ = 0, mismatches_ = 0;
  std::atomic<uint64_t> look_ups_[kKindNames.size()][kTierNames.size()][2] = {};
  std::atomic<uint64_t> read_bytes_[kTierNames.size()] = {};
  std::atomic<uint64_t> memory_written_bytes_ = 0, disk_written_bytes_ = 0;
  mutable Mutex mutex_;
  absl::Status last_write_ KILN_GUARDED_BY(mutex_);

  MemoryStore memory_;
  MemoryStore transient_;
  DiskStore disk_;
  WriteBehind disk_writer_;
  // Null without a shared cache.
  std::unique_ptr<SharedStore> shared_;
};

}  // namespace kiln
