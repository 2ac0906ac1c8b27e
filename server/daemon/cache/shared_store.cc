#include "server/daemon/cache/shared_store.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "proto/common/text.h"
#include "server/daemon/cache/shared_check.h"
#include "server/daemon/cache/signed_entry.h"

namespace kiln {
namespace {

// A batch takes a round trip or more, so it is large.
constexpr uint64_t kBatchBytes = 8 << 20;
constexpr std::chrono::milliseconds kFlushOfFailingStore{250};

}  // namespace

SharedStore::SharedStore(SharedCacheOptions options, uint64_t max_backlog_bytes, Warn warn)
    : options_(std::move(options)),
      warn_(std::move(warn)),
      readers_(*options_.store, outage_, warn_),
      connection_(options_.store->Connect(stop_.get_token())),
      writer_(max_backlog_bytes, std::bind_front(&SharedStore::Write, this), kBatchBytes) {}

SharedStore::~SharedStore() { stop_.request_stop(); }

std::vector<CachedValue> SharedStore::Find(std::span<const CacheKey> keys, uint64_t max_value_bytes,
                                           const MayUnpack& may_unpack) {
  const std::vector<std::string> found = readers_.Get(keys);
  std::vector<CachedValue> values(keys.size());
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].empty()) continue;
    if (const auto entry = CheckSignature(options_.secret, keys[i], found[i])) {
      if (auto value = DecodeEntry(keys[i], *entry, max_value_bytes, may_unpack); value.ok())
        values[i] = std::make_shared<const std::string>(*std::move(value));
      continue;
    }
    ++rejected_;
    if (!forgeries_.Begins()) continue;
    warn_(absl::StrCat("refused the shared cache's entry ", keys[i],
                       ", whose signature is wrong; it is forged, damaged or no entry at all, or a "
                       "daemon has another --shared-cache-key-file"));
  }
  return values;
}

void SharedStore::Insert(std::vector<KeyedValue> entries) {
  if (!options_.read_only) writer_.Add(std::move(entries));
}

void SharedStore::Flush(std::chrono::steady_clock::time_point deadline) {
  using Clock = std::chrono::steady_clock;
  while (!writer_.Flush(std::min(deadline, Clock::now() + kFlushOfFailingStore))) {
    if (latest_write_ == kFailed || (latest_write_ == kNone && !readers_.reachable())) return;
    if (Clock::now() < deadline) continue;
    latest_write_ = kFailed;
    return NoteFailedWrite(absl::DeadlineExceededError(
        "the last writes did not end in time; check the server and the way to it"));
  }
}

bool SharedStore::Write(std::span<const KeyedValue> entries) {
  std::vector<remote::Write> writes;
  std::vector<uint64_t> sizes;
  // A store may make a batch's writes in any order, so only a key's last is sent.
  std::set<std::string_view> keys;
  for (size_t i = entries.size(); i-- > 0;) {
    const auto& [key, value] = entries[i];
    if (!keys.insert(key).second) continue;
    std::string signed_entry;
    if (value != nullptr) {
      const absl::StatusOr<std::string> entry = EncodeEntry(key, *value);
      if (entry.ok()) signed_entry = SignEntry(options_.secret, key, *entry);
      if (signed_entry.empty() || signed_entry.size() > remote::kMaxValueBytes) {
        ++too_large_;
        continue;
      }
    }
    writes.push_back({key, std::move(signed_entry)});
    sizes.push_back(value == nullptr ? 0 : value->size());
  }
  const absl::StatusOr<std::vector<size_t>> too_large = connection_->Put(writes);
  latest_write_ = too_large.ok() ? kWorked : kFailed;
  if (!too_large.ok()) {
    NoteFailedWrite(too_large.status());
    return false;
  }
  for (const size_t index : *too_large) {
    sizes[index] = 0;
    NoteFailedWrite(absl::FailedPreconditionError(
        absl::StrCat("it refuses an entry of ", FormatBytes(writes[index].value.size()),
                     " as too large; let it take 16 MiB")));
  }
  too_large_ += too_large->size();
  for (const uint64_t size : sizes) written_bytes_ += size;
  writes_ += writes.size() - too_large->size();
  return true;
}

void SharedStore::NoteFailedWrite(const absl::Status& status) {
  if (stop_.stop_requested()) return;
  ++write_errors_;
  {
    const MutexLock lock(mutex_);
    write_error_ = std::string(status.message());
  }
  if ((absl::IsFailedPrecondition(status) ? refusals_ : outage_).Begins() && readers_.reachable()) {
    warn_(absl::StrCat("a write to the shared cache at ", options_.store->settings().url,
                       " failed: ", status.message()));
  }
}

v1::CheckSharedCacheResponse SharedStore::Check(const std::function<bool()>& is_cancelled) {
  auto response = CheckStore(*options_.store, options_.read_only, is_cancelled);
  // Its last step is the one that failed, if any did.
  if (response.steps().rbegin()->error().empty()) readers_.NoteReturn();
  return response;
}

v1::CacheStats::Shared SharedStore::Stats() const {
  v1::CacheStats::Shared stats;
  stats.set_address(options_.store->settings().url);
  stats.set_reachable(readers_.reachable());
  stats.set_read_only(options_.read_only);
  stats.set_rejected_entries(rejected_);
  stats.set_errors(readers_.errors() + write_errors_);
  stats.set_writes(writes_);
  stats.set_dropped_writes(writer_.dropped() + too_large_);
  stats.set_read_error(ToUtf8(readers_.latest_error()));
  const MutexLock lock(mutex_);
  stats.set_write_error(ToUtf8(write_error_));
  return stats;
}

}  // namespace kiln
