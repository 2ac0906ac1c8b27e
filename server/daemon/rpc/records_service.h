// The Records RPCs. As with Compile, a call is checked and counted before its request is read.
#pragma once

#include "kiln/v1/service.grpc.pb.h"
#include "server/daemon/access/access.h"
#include "server/daemon/cache/record_store.h"
#include "server/daemon/queue/queue.h"
#include "server/daemon/rpc/stall_watch.h"
#include "server/daemon/telemetry/job_log.h"

namespace kiln {

class RecordsService final : public v1::Records::StreamedUnaryService {
 public:
  template <typename Request, typename Response>
  using Stream = grpc::ServerUnaryStreamer<Request, Response>;

  // `cache` may be null.
  RecordsService(const Access& access, Queue& queue, JobLog& log, ResultCache* cache,
                 std::chrono::nanoseconds stall_timeout);

  grpc::Status StreamedFindRecords(
      grpc::ServerContext* context,
      Stream<v1::FindRecordsRequest, v1::FindRecordsResponse>* stream) override;
  grpc::Status StreamedFetchPiece(grpc::ServerContext* context,
                                  Stream<v1::FetchPieceRequest, v1::Piece>* stream) override;
  grpc::Status StreamedStoreRecord(
      grpc::ServerContext* context,
      Stream<v1::StoreRecordRequest, v1::StoreRecordResponse>* stream) override;
  grpc::Status StreamedCheckSnapshot(
      grpc::ServerContext* context,
      Stream<v1::CheckSnapshotRequest, v1::CheckSnapshotResponse>* stream) override;

 private:
  // `answer` takes the request, the caller and a MayUnpack, and is called only if records are kept.
  template <typename Request, typename Response, typename Answer>
  grpc::Status Serve(const char* call, grpc::ServerContext& context,
                     Stream<Request, Response>& stream, Answer answer);

  const Access& access_;
  Queue& queue_;
  JobLog& log_;
  std::optional<RecordStore> store_;
  StallWatch stall_watch_;
};

}  // namespace kiln
