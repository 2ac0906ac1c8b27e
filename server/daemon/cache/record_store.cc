#include "server/daemon/cache/record_store.h"

#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

constexpr int kMaxRecordsOfKey = 8;
constexpr size_t kMaxKeyBytes = 64;

std::string NameOf(const char* kind, const std::string& scope, const std::string& key) {
  return absl::StrCat(kind, " 1 ", scope.size(), " ", scope, key);
}

v1::FindRecordsResponse ParseList(const CachedValue& value) {
  v1::FindRecordsResponse list;
  if (value != nullptr && !list.ParseFromString(*value)) list.Clear();
  return list;
}

}  // namespace

v1::FindRecordsResponse RecordStore::Find(std::span<const std::string> scopes,
                                          const std::string& key, bool may_sample,
                                          const MayUnpack& may_unpack) {
  v1::FindRecordsResponse found;
  for (const std::string& scope : scopes) {
    v1::FindRecordsResponse list =
        ParseList(cache_.FindValue(NameOf("records", scope, key), may_unpack, false));
    for (v1::Record& record : *list.mutable_records()) *found.add_records() = std::move(record);
  }
  if (found.records().empty() || (may_sample && cache_.ShouldVerify())) return {};
  if (const v1::Record& first = found.records(0); first.pieces_size() == 1) {
    if (absl::StatusOr<v1::Piece> piece = Fetch(scopes, first.pieces(0), may_unpack); piece.ok())
      *found.mutable_first_result() = *std::move(piece);
  }
  return found;
}

absl::StatusOr<v1::Piece> RecordStore::Fetch(std::span<const std::string> scopes,
                                             const std::string& sha256,
                                             const MayUnpack& may_unpack) {
  for (const std::string& scope : scopes) {
    if (const CachedValue value =
            cache_.FindValue(NameOf("piece", scope, sha256), may_unpack, false)) {
      v1::Piece piece;
      piece.set_data(*value);
      return piece;
    }
  }
  return absl::NotFoundError("the cache no longer has this piece; compile again");
}

absl::Status RecordStore::Store(const std::string& scope, v1::StoreRecordRequest request) {
  if (request.key().size() > kMaxKeyBytes || request.piece().data().size() > wire::kChunkBytes ||
      request.record().ByteSizeLong() > wire::kMaxRecordBytes) {
    return absl::InvalidArgumentError(
        "a key may have 64 bytes, a piece 1 MiB and a record 4 MiB; send less");
  }
  if (request.has_piece()) {
    const std::string name = NameOf("piece", scope, DigestOf(request.piece().data()).hash());
    cache_.InsertValue(name, std::move(*request.mutable_piece()->mutable_data()));
  }
  if (!request.has_record()) return absl::OkStatus();

  const std::string name = NameOf("records", scope, request.key());
  v1::FindRecordsResponse list;
  const v1::Record& newest = *list.add_records() = std::move(*request.mutable_record());
  size_t bytes = newest.ByteSizeLong();
  const MutexLock lock(changing_);
  v1::FindRecordsResponse older = ParseList(cache_.FindValue(name, nullptr, true));
  for (v1::Record& record : *older.mutable_records()) {
    if (record.id() == newest.id()) {
      if (cache_.options().verify_share > 0)
        cache_.NoteComparison("a record for direct hits",
                              record.fingerprint() == newest.fingerprint());
    } else if (bytes += record.ByteSizeLong();
               bytes <= wire::kMaxRecordBytes && list.records_size() < kMaxRecordsOfKey) {
      *list.add_records() = std::move(record);
    }
  }
  cache_.InsertValue(name, list.SerializeAsString());
  return absl::OkStatus();
}

v1::CheckSnapshotResponse RecordStore::CheckSnapshot(const v1::CheckSnapshotRequest& request) {
  v1::CheckSnapshotResponse response;
  if (!request.has_agreed()) {
    response.set_should_compare(cache_.ShouldVerify());
  } else if (cache_.options().verify_share > 0) {
    cache_.NoteComparison("a snapshot of a front end", request.agreed());
  }
  return response;
}

}  // namespace kiln
