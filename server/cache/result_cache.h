// Remembers finished compiles. Losing an entry costs a recompile, so every fault here is a miss or
// a line in the log, and never the caller's error. Thread-safe.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>

#include "kiln/v1/service.pb.h"
#include "server/cache/disk_store.h"

namespace kiln {

struct CacheOptions {
  std::filesystem::path folder;
  uint64_t max_bytes = 0;
  // Changing it makes every entry a miss.
  std::string salt;
  // The share of hits to compile again and compare.
  double verify_share = 0;
};

class ResultCache {
 public:
  using Warn = std::function<void(const std::string&)>;

  ResultCache(CacheOptions options, v1::Capabilities capabilities, Warn warn);

  CacheKeys KeysFor(const v1::CompileRequest& request) const;

  std::optional<v1::CompileResponse> Find(const CacheKeys& keys);
  // Keeps only what compiled: a crash or a limit may not happen again.
  void Insert(const CacheKeys& keys, const v1::CompileResponse& response, bool depends_on_names);

  // Whether to compile this hit again, and then to pass both results to Verify.
  bool ShouldVerify();
  // Says whether they agree, in all but times and memory. If not, that is counted and logged, and
  // the entry is removed.
  bool Verify(const CacheKeys& keys, const v1::CompileResponse& cached,
              const v1::CompileResponse& fresh);

  // Counts a request that could have been cached, by how it was answered.
  void CountAnswer(bool hit) { ++(hit ? hits_ : misses_); }

  v1::CacheStats Stats() const;
  absl::Status Clear() { return store_.Clear(); }
  v1::VerifyCacheResponse Check();

 private:
  const CacheOptions options_;
  const v1::Capabilities capabilities_;
  const Warn warn_;
  DiskStore store_;
  std::atomic<uint64_t> hits_ = 0, misses_ = 0, damaged_ = 0, failed_writes_ = 0;
  std::atomic<uint64_t> verifiable_ = 0, verified_ = 0, mismatches_ = 0;
  std::atomic<bool> writes_are_failing_ = false;
};

}  // namespace kiln
