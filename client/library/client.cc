#include "kiln/client.h"

#include "client/library/compile_stream.h"
#include "client/library/connection.h"
#include "kiln/v1/service.grpc.pb.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"

namespace kiln {

Client::Client(ClientOptions options)
    : connection_(std::make_shared<Connection>(std::move(options))) {}

absl::StatusOr<v1::CompileResponse> Client::Compile(const v1::CompileRequest& request,
                                                    const CallOptions& options) const {
  const size_t chunk_bytes = connection_->IsTcp() ? wire::kTcpChunkBytes : wire::kChunkBytes;
  // A unary call is quicker, by a few round trips.
  const bool unary =
      !options.on_phase && !options.on_progress && request.ByteSizeLong() <= chunk_bytes;
  const auto opening = unary ? v1::CompileStreamRequest() : StreamOpening(request, chunk_bytes);
  v1::CompileResponse response;
  RETURN_IF_ERROR(connection_->CallWithRetries(options, [&](const auto& channel, auto& context) {
    v1::Compiler::Stub stub(channel);
    return unary
               ? stub.Compile(&context, request, &response)
               : CompileOverStream(stub, context, opening, request, chunk_bytes, options, response);
  }));
  return response;
}

std::future<absl::StatusOr<v1::CompileResponse>> Client::CompileAsync(v1::CompileRequest request,
                                                                      CallOptions options) const {
  // Deferred only if no thread can be started.
  return std::async(std::launch::async | std::launch::deferred,
                    [client = *this, request = std::move(request), options = std::move(options)] {
                      return client.Compile(request, options);
                    });
}

absl::StatusOr<v1::Capabilities> Client::GetCapabilities(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options,
                          &v1::Compiler::Stub::GetCapabilities);
}

absl::StatusOr<v1::FindRecordsResponse> Client::FindRecords(const v1::FindRecordsRequest& request,
                                                            const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Records::Stub::FindRecords,
                          request);
}

absl::StatusOr<v1::Piece> Client::FetchPiece(const v1::FetchPieceRequest& request,
                                             const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Records::Stub::FetchPiece,
                          request);
}

absl::Status Client::StoreRecord(const v1::StoreRecordRequest& request,
                                 const CallOptions& options) const {
  return connection_
      ->Ask(&Connection::CallWithRetries, options, &v1::Records::Stub::StoreRecord, request)
      .status();
}

absl::StatusOr<v1::CheckSnapshotResponse> Client::CheckSnapshot(
    const v1::CheckSnapshotRequest& request, const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Records::Stub::CheckSnapshot,
                          request);
}

absl::StatusOr<v1::CacheStats> Client::GetCacheStats(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Admin::Stub::GetCacheStats);
}

absl::StatusOr<v1::VerifyCacheResponse> Client::VerifyCache(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Admin::Stub::VerifyCache);
}

absl::StatusOr<v1::CheckSharedCacheResponse> Client::CheckSharedCache(
    const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options,
                          &v1::Admin::Stub::CheckSharedCache);
}

absl::Status Client::ClearCache(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallWithRetries, options, &v1::Admin::Stub::ClearCache)
      .status();
}

absl::StatusOr<v1::ServerStatus> Client::GetStatus(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallOnce, options, &v1::Admin::Stub::GetStatus);
}

absl::Status Client::Shutdown(const CallOptions& options) const {
  return connection_->Ask(&Connection::CallOnce, options, &v1::Admin::Stub::Shutdown).status();
}

}  // namespace kiln
