#include "server/daemon/cache/result_cache.h"

#include <google/protobuf/util/message_differencer.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

// A unit that waits to be written is in memory anyway, so the two bounds can be the same.
uint64_t BacklogBytes(const CacheOptions& options) {
  return std::max<uint64_t>(options.max_memory_bytes, 64 << 20);
}

// How long a removal waits for pending writes, which would undo it.
Clock::time_point DiskDeadline() { return Clock::now() + std::chrono::seconds(30); }

CachedValue Share(std::string value) {
  return std::make_shared<const std::string>(std::move(value));
}

uint64_t BytesOf(std::span<const CachedValue> values) {
  uint64_t bytes = 0;
  for (const CachedValue& value : values) bytes += value == nullptr ? 0 : value->size();
  return bytes;
}

}  // namespace

ResultCache::ResultCache(CacheOptions options, v1::Capabilities capabilities, Warn warn)
    : options_(std::move(options)),
      capabilities_(std::move(capabilities)),
      warn_(std::move(warn)),
      memory_(options_.max_memory_bytes - options_.max_memory_bytes / 4),
      transient_(options_.max_memory_bytes / 4),
      disk_(options_.folder, options_.max_bytes),
      disk_writer_(BacklogBytes(options_), [this](std::span<const KeyedValue> entries) {
        WriteDisk(entries);
        return true;
      }) {
  if (const absl::Status own = DiskStore::CheckFolder(options_.folder); !own.ok()) NoteWrite(own);
  if (options_.shared)
    shared_ = std::make_unique<SharedStore>(*options_.shared, BacklogBytes(options_), warn_);
}

CacheKeys ResultCache::KeysFor(const v1::CompileRequest& request, std::string_view scope) const {
  return kiln::KeysFor(request, capabilities_.compiler_identity(), options_.salt, scope);
}

std::optional<v1::CompileResponse> ResultCache::Find(const CacheKeys& keys,
                                                     const MayUnpack& may_unpack) {
  std::optional<v1::CompileResponse> response = FindLocally(keys, may_unpack);
  CountLookUps(kResult, keys.is_transient ? kMemory : kDisk, response ? 1 : 0, 1);
  if (response || shared_ == nullptr || keys.is_transient) return response;

  for (const CachedValue& value : FindShared(std::array{keys.unnamed, keys.named}, may_unpack)) {
    if (v1::CompileResponse found; value != nullptr && found.ParseFromString(*value))
      response = std::move(found);
  }
  CountLookUps(kResult, kShared, response ? 1 : 0, 1);
  return response;
}

std::optional<v1::CompileResponse> ResultCache::FindLocally(const CacheKeys& keys,
                                                            const MayUnpack& may_unpack) {
  if (keys.is_transient) {
    for (const CachedValue& value : ReadMemory(transient_, std::array{keys.unnamed, keys.named})) {
      if (v1::CompileResponse response; value != nullptr &&
                                        (!may_unpack || may_unpack(value->size())) &&
                                        response.ParseFromString(*value))
        return response;
    }
    return std::nullopt;
  }
  for (const CacheKey& key : {keys.unnamed, keys.named}) {
    const absl::StatusOr<std::string> value = ReadDisk(key, may_unpack);
    if (v1::CompileResponse response; value.ok() && response.ParseFromString(*value))
      return response;
  }
  return std::nullopt;
}

void ResultCache::Insert(const CacheKeys& keys, const v1::CompileResponse& response,
                         bool depends_on_names) {
  if (response.outcome() != v1::CompileResponse::COMPILED && !response.has_transcript()) return;
  const KeyedValue entry = {depends_on_names ? keys.named : keys.unnamed,
                            Share(response.SerializeAsString())};
  if (keys.is_transient) return WriteMemory(transient_, {entry});
  if (shared_ != nullptr) shared_->Insert({entry});
  WriteDisk({&entry, 1});
}

std::vector<ResultCache::Unit> ResultCache::FindUnits(std::span<const CacheKey> keys,
                                                      bool is_transient) {
  if (is_transient) {
    std::vector<Unit> units = ReadMemory(transient_, keys);
    CountLookUps(kUnit, kMemory, keys.size() - std::ranges::count(units, Unit()), keys.size());
    return units;
  }
  std::vector<Unit> units = ReadMemory(memory_, keys);
  std::vector<KeyedValue> to_remember;
  std::vector<size_t> missing;
  std::vector<CacheKey> missing_keys;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (units[i] != nullptr) continue;
    CacheKey stored_key = StoredKeyOfUnit(keys[i]);
    if (absl::StatusOr<std::string> value = ReadDisk(stored_key); value.ok()) {
      units[i] = Share(*std::move(value));
      to_remember.push_back({keys[i], units[i]});
    } else {
      missing.push_back(i);
      missing_keys.push_back(std::move(stored_key));
    }
  }
  const size_t on_disk = to_remember.size();
  CountLookUps(kUnit, kMemory, keys.size() - on_disk - missing.size(), keys.size());
  CountLookUps(kUnit, kDisk, on_disk, on_disk + missing.size());

  if (shared_ != nullptr && shared_->TakesUnits()) {
    const std::vector<CachedValue> found = FindShared(missing_keys);
    for (size_t i = 0; i < missing.size(); ++i) {
      units[missing[i]] = found[i];
      if (found[i] != nullptr) to_remember.push_back({keys[missing[i]], found[i]});
    }
    CountLookUps(kUnit, kShared, to_remember.size() - on_disk, missing.size());
  }
  WriteMemory(memory_, std::move(to_remember));
  return units;
}

void ResultCache::InsertUnits(std::vector<std::pair<CacheKey, std::string>> units, bool may_write,
                              bool is_transient) {
  if (!may_write) return;
  std::vector<KeyedValue> to_remember;
  to_remember.reserve(units.size());
  for (auto& [key, value] : units) to_remember.push_back({std::move(key), Share(std::move(value))});
  if (is_transient) return WriteMemory(transient_, std::move(to_remember));
  std::vector<KeyedValue> to_store;
  to_store.reserve(units.size());
  for (const auto& [key, value] : to_remember) to_store.push_back({StoredKeyOfUnit(key), value});
  WriteMemory(memory_, std::move(to_remember));
  if (shared_ != nullptr && shared_->TakesUnits()) shared_->Insert(to_store);
  disk_writer_.Add(std::move(to_store));
}

CachedValue ResultCache::FindValue(std::string_view name, const MayUnpack& may_unpack,
                                   bool to_change) {
  const CacheKey key = KeyOfValue(name, capabilities_.compiler_identity(), options_.salt);
  absl::StatusOr<std::string> value = ReadDisk(key, may_unpack);
  if (!to_change) CountLookUps(kRecord, kDisk, value.ok() ? 1 : 0, 1);
  if (value.ok()) return Share(*std::move(value));
  if (shared_ == nullptr || to_change) return nullptr;
  CachedValue shared = FindShared({&key, 1}, may_unpack).front();
  CountLookUps(kRecord, kShared, shared != nullptr ? 1 : 0, 1);
  return shared;
}

void ResultCache::InsertValue(std::string_view name, std::string value) {
  const KeyedValue entry = {KeyOfValue(name, capabilities_.compiler_identity(), options_.salt),
                            Share(std::move(value))};
  if (shared_ != nullptr) shared_->Insert({entry});
  WriteDisk({&entry, 1});
}

void ResultCache::NoteComparison(const std::string& subject, bool agrees) {
  ++verified_;
  if (agrees) return;
  ++mismatches_;
  warn_(subject + " differs from a fresh compile, which replaces it");
}

bool ResultCache::ShouldVerify() {
  // Evenly spaced, so that the share holds over any run of hits.
  const auto count = static_cast<double>(verifiable_++);
  return std::ceil((count + 1) * options_.verify_share) > std::ceil(count * options_.verify_share);
}

bool ResultCache::Verify(const CacheKeys& keys, const v1::CompileResponse& cached,
                         const v1::CompileResponse& fresh) {
  google::protobuf::util::MessageDifferencer differencer;
  for (const char* varying : {"phases", "passes", "peak_memory_bytes"}) {
    differencer.IgnoreField(v1::Statistics::descriptor()->FindFieldByName(varying));
  }
  differencer.IgnoreField(v1::Incremental::descriptor()->FindFieldByName("reused_units"));
  differencer.IgnoreField(v1::Search::descriptor()->FindFieldByName("reused_units"));
  ++verified_;
  if (differencer.Compare(cached, fresh)) return true;
  RemoveMismatch(std::array{keys.unnamed, keys.named});
  transient_.Insert({{keys.unnamed, nullptr}, {keys.named, nullptr}});
  return false;
}

bool ResultCache::VerifyUnit(const CacheKey& key, std::string_view cached, std::string_view fresh) {
  ++verified_;
  if (cached == fresh) return true;
  RemoveMismatch(std::array{StoredKeyOfUnit(key)});
  for (MemoryStore* store : {&memory_, &transient_}) store->Insert({{key, nullptr}});
  return false;
}

void ResultCache::CountUnits(uint64_t hits, uint64_t misses) {
  unit_hits_ += hits;
  unit_misses_ += misses;
}

void ResultCache::Flush(std::chrono::nanoseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  disk_writer_.Flush(deadline);
  if (shared_ != nullptr) shared_->Flush(deadline);
}

absl::Status ResultCache::Clear() {
  disk_writer_.Flush(DiskDeadline());
  absl::Status status = disk_.Clear();
  memory_.Clear();
  transient_.Clear();
  return status;
}

v1::VerifyCacheResponse ResultCache::Check() {
  disk_writer_.Flush(DiskDeadline());
  const DiskStore::Checked checked = disk_.Check();
  damaged_ += checked.damaged;
  v1::VerifyCacheResponse response;
  response.set_entries(checked.entries);
  response.set_damaged_entries(checked.damaged);
  return response;
}

absl::StatusOr<v1::CheckSharedCacheResponse> ResultCache::CheckShared(
    const std::function<bool()>& is_cancelled) const {
  if (shared_ != nullptr) return shared_->Check(is_cancelled);
  return absl::FailedPreconditionError(
      "this daemon has no shared cache; give it --shared-cache, or set KILND_SHARED_CACHE");
}

v1::CacheStats ResultCache::Stats() const {
  const Usage usage = disk_.usage();
  v1::CacheStats stats;
  stats.set_folder(ToUtf8(options_.folder.string()));
  stats.set_entries(usage.entries);
  stats.set_size_bytes(usage.bytes);
  stats.set_max_size_bytes(options_.max_bytes);
  stats.set_hits(hits_);
  stats.set_misses(misses_);
  stats.set_unit_hits(unit_hits_);
  stats.set_unit_misses(unit_misses_);
  stats.set_evictions(disk_.evictions());
  stats.set_damaged_entries(damaged_);
  stats.set_failed_writes(failed_writes_ + disk_writer_.dropped());
  stats.set_verified_hits(verified_);
  stats.set_verify_mismatches(mismatches_);
  *stats.add_tiers() = StatsOf(kMemory, memory_written_bytes_, 0);
  *stats.add_tiers() = StatsOf(kDisk, disk_written_bytes_, damaged_ + stats.failed_writes());
  if (shared_ != nullptr) {
    v1::CacheStats::Shared& shared = *stats.mutable_shared() = shared_->Stats();
    const v1::CacheStats::Tier& tier = *stats.add_tiers() =
        StatsOf(kShared, shared_->written_bytes(), shared.errors() + shared.rejected_entries());
    shared.set_hits(tier.hits());
    shared.set_misses(tier.misses());
  }
  const MutexLock lock(mutex_);
  stats.set_write_error(ToUtf8(std::string(last_write_.message())));
  return stats;
}

// Memory is this daemon's alone, so there a unit keeps its own key and a hit needs no hash.
CacheKey ResultCache::StoredKeyOfUnit(const CacheKey& key) const {
  return KeyOfUnit(key, capabilities_.compiler_identity(), options_.salt);
}

absl::StatusOr<std::string> ResultCache::ReadDisk(const CacheKey& key,
                                                  const MayUnpack& may_unpack) {
  absl::StatusOr<std::string> value =
      disk_.Find(key, capabilities_.limits().max_output_bytes(), may_unpack);
  if (value.ok()) read_bytes_[kDisk] += value->size();
  if (absl::IsDataLoss(value.status())) {
    ++damaged_;
    warn_(absl::StrCat("cache entry ", key, " is damaged (", value.status().message(),
                       "); compiling again"));
  }
  return value;
}

void ResultCache::WriteDisk(std::span<const KeyedValue> entries) {
  std::vector<DiskStore::Write> writes;
  writes.reserve(entries.size());
  for (const auto& [key, value] : entries) writes.emplace_back(key, *value);
  const std::vector<absl::Status> statuses = disk_.InsertAll(writes);
  for (size_t i = 0; i < statuses.size(); ++i) {
    if (statuses[i].ok()) {
      disk_written_bytes_ += entries[i].value->size();
    } else {
      ++failed_writes_;
    }
    NoteWrite(statuses[i]);
  }
}

std::vector<CachedValue> ResultCache::ReadMemory(MemoryStore& store,
                                                 std::span<const CacheKey> keys) {
  std::vector<CachedValue> values = store.Find(keys);
  read_bytes_[kMemory] += BytesOf(values);
  return values;
}

void ResultCache::WriteMemory(MemoryStore& store, std::vector<KeyedValue> entries) {
  uint64_t bytes = 0;
  for (const KeyedValue& entry : entries) bytes += entry.value->size();
  memory_written_bytes_ += bytes;
  store.Insert(std::move(entries));
}

// Warns once for each run of failures, not for every job on a full disk.
void ResultCache::NoteWrite(const absl::Status& status) {
  const MutexLock lock(mutex_);
  if (std::exchange(last_write_, status).ok() && !status.ok()) {
    warn_(absl::StrCat("results are not being cached: ", status.message()));
  }
}

std::vector<CachedValue> ResultCache::FindShared(std::span<const CacheKey> keys,
                                                 const MayUnpack& may_unpack) {
  std::vector<CachedValue> values =
      shared_->Find(keys, capabilities_.limits().max_output_bytes(), may_unpack);
  read_bytes_[kShared] += BytesOf(values);
  std::vector<KeyedValue> copies;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (values[i] != nullptr) copies.push_back({keys[i], values[i]});
  }
  disk_writer_.Add(std::move(copies));
  return values;
}

void ResultCache::RemoveMismatch(std::span<const CacheKey> stored_keys) {
  ++mismatches_;
  warn_(absl::StrCat("cache entry ", stored_keys.front(), " differs from a fresh compile"));
  disk_writer_.Flush(DiskDeadline());
  for (const CacheKey& key : stored_keys) {
    disk_.Remove(key);
    if (shared_ != nullptr) shared_->Insert({{key, nullptr}});
  }
}

v1::CacheStats::Tier ResultCache::StatsOf(Tier tier, uint64_t written_bytes,
                                          uint64_t errors) const {
  v1::CacheStats::Tier stats;
  stats.set_name(kTierNames[tier]);
  for (const Kind kind : {kResult, kUnit, kRecord}) {
    stats.set_hits(stats.hits() + look_ups(kind, tier, true));
    stats.set_misses(stats.misses() + look_ups(kind, tier, false));
  }
  stats.set_read_bytes(read_bytes_[tier]);
  stats.set_written_bytes(written_bytes);
  stats.set_errors(errors);
  return stats;
}

void ResultCache::CountLookUps(Kind kind, Tier tier, uint64_t hits, uint64_t total) {
  look_ups_[kind][tier][1] += hits;
  look_ups_[kind][tier][0] += total - hits;
}

}  // namespace kiln
