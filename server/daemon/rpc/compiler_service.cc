#include "server/daemon/rpc/compiler_service.h"

#include "proto/common/status.h"
#include "proto/common/wire.h"
#include "server/daemon/rpc/grpc_status.h"

namespace kiln {

grpc::Status CompilerService::StreamedCompile(grpc::ServerContext* context,
                                              UnaryExchange::Stream* stream) {
  UnaryExchange exchange(*context, *stream, stall_watch_,
                         dispatcher_.capabilities().limits().max_message_bytes());
  return Serve(exchange);
}

grpc::Status CompilerService::CompileStream(grpc::ServerContext* context,
                                            StreamExchange::Stream* stream) {
  StreamExchange exchange(*context, *stream, stall_watch_);
  return Serve(exchange);
}

grpc::Status CompilerService::GetCapabilities(grpc::ServerContext* context,
                                              const v1::GetCapabilitiesRequest*,
                                              v1::Capabilities* capabilities) {
  Origin origin;
  const absl::Status access = access_.Check(*context, Role::kReadOnly, origin);
  if (access.ok()) {
    *capabilities = dispatcher_.capabilities();
  } else {
    log_.RecordAccess(origin, "GetCapabilities", access);
  }
  return ToGrpc(access, *context);
}

grpc::Status CompilerService::Serve(Exchange& exchange) {
  const auto start = std::chrono::steady_clock::now();
  Origin origin;
  auto request = std::make_unique<v1::CompileRequest>();
  std::vector<Queue::Lease> leases;
  const auto answer = [&]() -> absl::StatusOr<v1::CompileResponse> {
    // Both come before the first read, so that a caller who is turned away costs no memory.
    RETURN_IF_ERROR(access_.Check(exchange.context(), Role::kReadOnly, origin));
    ASSIGN_OR_RETURN(Queue::Lease entry, queue_.Enter(origin.caller));
    leases.push_back(std::move(entry));
    RETURN_IF_ERROR(exchange.ReceiveRequest(*request));
    ASSIGN_OR_RETURN(
        v1::CompileResponse response,
        dispatcher_.Compile(
            *request, origin, std::bind_front(&Exchange::ReceiveUpload, &exchange),
            {.check_cancelled = std::bind_front(&Exchange::CheckCallerWaits, &exchange),
             .on_phase = std::bind_front(&Exchange::SendPhase, &exchange),
             .on_progress = std::bind_front(&Exchange::SendProgress, &exchange)}));
    // Until the caller has it, the reply counts against the queue.
    leases.push_back(queue_.HoldAnyway(origin.caller, response.ByteSizeLong()));
    return response;
  };
  absl::StatusOr<v1::CompileResponse> result = answer();
  log_.Record(origin, *request, result, std::chrono::steady_clock::now() - start);
  request.reset();
  if (!result.ok()) {
    exchange.context().AddTrailingMetadata(wire::kRequestIdTrailer, origin.request_id);
    return ToGrpc(result.status(), exchange.context());
  }
  exchange.SendReply(*std::move(result));
  return grpc::Status::OK;
}

}  // namespace kiln
