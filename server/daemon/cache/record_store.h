// Keeps callers' records, as service.proto describes them, among the cache's entries. Thread-safe.
//
//   a key's entry      a FindRecordsResponse
//   a piece's entry    its bytes
//
// That is version 1, which is part of each entry's name. The newest record holds its own result, so
// that the usual hit is one look-up, and one round trip to a shared cache. That result gets an
// entry of its own when a newer record comes.
#pragma once

#include <string>
#include <vector>

#include "server/daemon/cache/result_cache.h"

namespace kiln {

class RecordStore {
 public:
  explicit RecordStore(ResultCache& cache) : cache_(cache) {}

  // Each looks in all of `scopes`, in order. With `may_sample`, it finds nothing for the share of
  // calls that the cache verifies, so that the caller compiles, and Store compares.
  v1::FindRecordsResponse Find(std::span<const std::string> scopes, const std::string& key,
                               bool may_sample, const MayUnpack& may_unpack);
  absl::StatusOr<v1::Piece> Fetch(std::span<const std::string> scopes, const std::string& sha256,
                                  const MayUnpack& may_unpack);

  absl::Status Store(const std::string& scope, v1::StoreRecordRequest request);
  v1::CheckSnapshotResponse CheckSnapshot(const v1::CheckSnapshotRequest& request);

 private:
  void StorePiece(const std::string& scope, v1::Piece piece);

  ResultCache& cache_;
  // Held while a key's list is changed. Between daemons a record may be lost, which costs a miss.
  Mutex changing_;
};

}  // namespace kiln
