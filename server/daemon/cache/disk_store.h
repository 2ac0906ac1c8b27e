// Values by key, in a folder, up to a size; the least recently used go first.
//
//   FOLDER/entries/ab/abcdef...    entry.h; its modification time is its last use
//   FOLDER/entries/kiln-v2.usage   usage.h
//   FOLDER/incoming/.kiln-*        entries that are being written
//
// That is version 2. Version 1 kept its total in FOLDER/usage, a name that a user's file may have.
// That file is left alone, and the first sweep counts the entries.
//
// The folder may hold other people's files, and none of those is changed. It is not used while
// another user could write to it; see own_folder.h.
//
// Nothing in it names a path, so the folder can move. There is no index: a look-up opens one file,
// and only a sweep lists the folder. Any number of threads and daemons may share it. Nothing is
// synced, since an entry that a power cut damages fails its checksum and costs one recompile.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <span>
#include <thread>

#include "absl/status/status.h"
#include "proto/common/mutex.h"
#include "server/daemon/cache/entry.h"
#include "server/daemon/cache/key.h"
#include "server/daemon/cache/usage.h"

namespace kiln {

class DiskStore {
 public:
  struct Checked {
    uint64_t entries = 0;
    uint64_t damaged = 0;
  };

  // Whether nobody else could write to the folder, as CheckOwnFolder says.
  static absl::Status CheckFolder(const std::filesystem::path& folder);

  // Never fails: while the folder cannot be used, every look-up misses and every write fails.
  DiskStore(const std::filesystem::path& folder, uint64_t max_bytes);

  // NOT_FOUND is a miss. DATA_LOSS is one too, and the damaged entry has been removed.
  absl::StatusOr<std::string> Find(const CacheKey& key, uint64_t max_value_bytes,
                                   const MayUnpack& may_unpack = nullptr);
  // Readers see the whole entry or none of it, even after a crash.
  absl::Status Insert(const CacheKey& key, std::string_view value);
  // The same for each, with its own status. They share the checks and the change to the total,
  // which cost more than a small entry does.
  using Write = std::pair<CacheKey, std::string_view>;
  std::vector<absl::Status> InsertAll(std::span<const Write> writes);

  void Remove(const CacheKey& key);

  absl::Status Clear();
  // Reads every entry, and removes the damaged ones.
  Checked Check();

  Usage usage() const { return ReadUsage(usage_file_).value_or(Usage()); }
  uint64_t evictions() const { return evictions_; }

 private:
  struct Listed {
    CacheKey key;
    int64_t bytes;
    int64_t last_use;
  };

  std::filesystem::path PathOf(const CacheKey& key) const;
  absl::StatusOr<std::string> Read(const CacheKey& key, uint64_t max_value_bytes,
                                   bool counts_as_use, const MayUnpack& may_unpack = nullptr);
  bool IsTrusted(const struct stat& file) const;
  absl::Status Adjust(Usage change);
  std::vector<Listed> List() const;
  absl::Status Sweep(int64_t target_bytes);
  void RequestSweep();
  void SweepOnRequest(const std::stop_token& stop);

  const std::filesystem::path folder_;
  const std::filesystem::path entries_;
  const std::filesystem::path incoming_;
  const std::filesystem::path usage_file_;
  const int64_t max_bytes_;
  std::atomic<uint64_t> evictions_ = 0;

  // Held throughout a sweep.
  Mutex sweeping_;
  Mutex mutex_;
  std::condition_variable_any sweep_wanted_;
  bool needs_sweep_ KILN_GUARDED_BY(mutex_) = false;
  std::jthread sweeper_;
};

}  // namespace kiln
