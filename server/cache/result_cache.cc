#include "server/cache/result_cache.h"

#include <google/protobuf/util/message_differencer.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "proto/common/text.h"

namespace kiln {

ResultCache::ResultCache(CacheOptions options, v1::Capabilities capabilities, Warn warn)
    : options_(std::move(options)),
      capabilities_(std::move(capabilities)),
      warn_(std::move(warn)),
      store_(options_.folder, options_.max_bytes) {}

CacheKeys ResultCache::KeysFor(const v1::CompileRequest& request) const {
  return kiln::KeysFor(request, capabilities_.compiler_identity(), options_.salt);
}

std::optional<v1::CompileResponse> ResultCache::Find(const CacheKeys& keys) {
  for (const CacheKey& key : {keys.unnamed, keys.named}) {
    const absl::StatusOr<std::string> value =
        store_.Find(key, capabilities_.limits().max_output_bytes());
    if (v1::CompileResponse response; value.ok() && response.ParseFromString(*value))
      return response;
    if (absl::IsDataLoss(value.status())) {
      ++damaged_;
      warn_(absl::StrCat("cache entry ", key, " is damaged (", value.status().message(),
                         "); compiling again"));
    }
  }
  return std::nullopt;
}

void ResultCache::Insert(const CacheKeys& keys, const v1::CompileResponse& response,
                         bool depends_on_names) {
  if (response.outcome() != v1::CompileResponse::COMPILED) return;
  const absl::Status status =
      store_.Insert(depends_on_names ? keys.named : keys.unnamed, response.SerializeAsString());
  if (!status.ok()) ++failed_writes_;
  // Once for each spell, and not for every job on a full disk.
  if (!writes_are_failing_.exchange(!status.ok()) && !status.ok()) {
    warn_(absl::StrCat("results are not being cached: ", status.message()));
  }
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
  ++verified_;
  if (differencer.Compare(cached, fresh)) return true;
  ++mismatches_;
  for (const CacheKey& key : {keys.unnamed, keys.named}) store_.Remove(key);
  warn_(absl::StrCat("cache entry ", keys.unnamed, " differs from a fresh compile"));
  return false;
}

v1::CacheStats ResultCache::Stats() const {
  const Usage usage = store_.usage();
  v1::CacheStats stats;
  stats.set_folder(ToUtf8(options_.folder.string()));
  stats.set_entries(usage.entries);
  stats.set_size_bytes(usage.bytes);
  stats.set_max_size_bytes(options_.max_bytes);
  stats.set_hits(hits_);
  stats.set_misses(misses_);
  stats.set_evictions(store_.evictions());
  stats.set_damaged_entries(damaged_);
  stats.set_failed_writes(failed_writes_);
  stats.set_verified_hits(verified_);
  stats.set_verify_mismatches(mismatches_);
  return stats;
}

v1::VerifyCacheResponse ResultCache::Check() {
  const DiskStore::Checked checked = store_.Check();
  damaged_ += checked.damaged;
  v1::VerifyCacheResponse response;
  response.set_entries(checked.entries);
  response.set_damaged_entries(checked.damaged);
  return response;
}

}  // namespace kiln
