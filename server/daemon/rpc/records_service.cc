#include "server/daemon/rpc/records_service.h"

#include "proto/common/status.h"
#include "proto/common/wire.h"
#include "server/daemon/rpc/grpc_status.h"

namespace kiln {

RecordsService::RecordsService(const Access& access, Queue& queue, JobLog& log, ResultCache* cache,
                               std::chrono::nanoseconds stall_timeout)
    : access_(access), queue_(queue), log_(log), stall_watch_(stall_timeout) {
  if (cache != nullptr) store_.emplace(*cache);
}

template <typename Request, typename Response, typename Answer>
grpc::Status RecordsService::Serve(const char* call, grpc::ServerContext& context,
                                   Stream<Request, Response>& stream, Answer answer) {
  constexpr uint64_t kChunks = wire::kMaxRecordBytes / wire::kChunkBytes;
  const auto serve = [&]() -> absl::Status {
    Origin origin;
    if (absl::Status access = access_.Check(context, Role::kReadOnly, origin); !access.ok()) {
      log_.RecordAccess(origin, call, access);
      return access;
    }
    std::vector<Queue::Lease> leases;
    ASSIGN_OR_RETURN(Queue::Lease entry, queue_.Enter(origin.caller));
    leases.push_back(std::move(entry));
    Request request;
    if (!stall_watch_.During(context, kChunks, [&] { return stream.Read(&request); }))
      return absl::InvalidArgumentError("no request came whole; send one");
    // What the queue has no room for is a miss.
    const MayUnpack may_unpack = [&](uint64_t bytes) {
      absl::StatusOr<Queue::Lease> lease = queue_.Hold(origin.caller, 2 * bytes);
      if (!lease.ok()) return false;
      leases.push_back(*std::move(lease));
      return true;
    };
    Response response;
    if (store_) {
      ASSIGN_OR_RETURN(response, answer(request, origin, may_unpack));
    }
    stall_watch_.During(context, kChunks, [&] { return stream.Write(response); });
    return absl::OkStatus();
  };
  return ToGrpc(serve(), context);
}

grpc::Status RecordsService::StreamedFindRecords(
    grpc::ServerContext* context, Stream<v1::FindRecordsRequest, v1::FindRecordsResponse>* stream) {
  return Serve("FindRecords", *context, *stream,
               [&](const auto& request, const Origin& origin, const MayUnpack& may_unpack) {
                 return absl::StatusOr<v1::FindRecordsResponse>(store_->Find(
                     origin.record_scopes, request.key(), origin.may_store_records(), may_unpack));
               });
}

grpc::Status RecordsService::StreamedFetchPiece(grpc::ServerContext* context,
                                                Stream<v1::FetchPieceRequest, v1::Piece>* stream) {
  return Serve("FetchPiece", *context, *stream,
               [&](const auto& request, const Origin& origin, const MayUnpack& may_unpack) {
                 return store_->Fetch(origin.record_scopes, request.sha256(), may_unpack);
               });
}

grpc::Status RecordsService::StreamedStoreRecord(
    grpc::ServerContext* context, Stream<v1::StoreRecordRequest, v1::StoreRecordResponse>* stream) {
  return Serve("StoreRecord", *context, *stream,
               [&](auto& request, const Origin& origin,
                   const MayUnpack&) -> absl::StatusOr<v1::StoreRecordResponse> {
                 if (origin.may_store_records())
                   RETURN_IF_ERROR(store_->Store(origin.record_scopes.front(), std::move(request)));
                 return v1::StoreRecordResponse();
               });
}

grpc::Status RecordsService::StreamedCheckSnapshot(
    grpc::ServerContext* context,
    Stream<v1::CheckSnapshotRequest, v1::CheckSnapshotResponse>* stream) {
  return Serve("CheckSnapshot", *context, *stream,
               [&](const auto& request, const Origin& origin,
                   const MayUnpack&) -> absl::StatusOr<v1::CheckSnapshotResponse> {
                 if (!origin.may_write()) return v1::CheckSnapshotResponse();
                 return store_->CheckSnapshot(request);
               });
}

}  // namespace kiln
