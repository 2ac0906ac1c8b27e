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
  const bool has_record = request.has_record();
  v1::FindRecordsResponse list;
  v1::Record& newest = *list.add_records() = std::move(*request.mutable_record());
  newest.clear_result();
  size_t bytes = newest.ByteSizeLong();
  if (request.has_piece() && newest.pieces_size() == 1) {
    newest.mutable_result()->Swap(request.mutable_piece());
  } else if (request.has_piece()) {
    StorePiece(scope, std::move(*request.mutable_piece()));
  }
  if (!has_record) return absl::OkStatus();

  const std::string name = NameOf("records", scope, request.key());
  const MutexLock lock(changing_);
  v1::FindRecordsResponse older = ParseList(cache_.FindValue(name, nullptr, true));
  for (v1::Record& record : *older.mutable_records()) {
    const std::unique_ptr<v1::Piece> result(record.release_result());
    if (record.id() == newest.id()) {
      if (cache_.options().verify_share > 0)
        cache_.NoteComparison("a record for direct hits",
                              record.fingerprint() == newest.fingerprint());
    } else if (bytes += record.ByteSizeLong();
               bytes <= wire::kMaxRecordBytes && list.records_size() < kMaxRecordsOfKey) {
      if (result != nullptr) StorePiece(scope, std::move(*result));
      *list.add_records() = std::move(record);
    }
  }
  cache_.InsertValue(name, list.SerializeAsString());
  return absl::OkStatus();
}

void RecordStore::StorePiece(const std::string& scope, v1::Piece piece) {
  const std::string name = NameOf("piece", scope, DigestOf(piece.data()).hash());
  cache_.InsertValue(name, std::move(*piece.mutable_data()));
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
