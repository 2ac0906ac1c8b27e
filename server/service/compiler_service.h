// The Compiler RPCs, on gRPC's synchronous API: a call keeps its thread until it is answered, and
// the queue's bound is what bounds the threads.
#pragma once

#include "kiln/v1/service.grpc.pb.h"
#include "server/service/dispatcher.h"
#include "server/service/stall_watch.h"

namespace kiln {

class CompilerService final : public v1::Compiler::Service {
 public:
  using Stream = grpc::ServerReaderWriter<v1::CompileStreamResponse, v1::CompileStreamRequest>;

  CompilerService(Dispatcher& dispatcher, Queue& queue, std::chrono::nanoseconds stall_timeout)
      : dispatcher_(dispatcher), queue_(queue), stall_watch_(stall_timeout) {}

  grpc::Status Compile(grpc::ServerContext* context, const v1::CompileRequest* request,
                       v1::CompileResponse* response) override;
  grpc::Status CompileStream(grpc::ServerContext* context, Stream* stream) override;
  grpc::Status GetCapabilities(grpc::ServerContext* context,
                               const v1::GetCapabilitiesRequest* request,
                               v1::Capabilities* capabilities) override;

 private:
  Dispatcher& dispatcher_;
  Queue& queue_;
  StallWatch stall_watch_;
};

}  // namespace kiln
