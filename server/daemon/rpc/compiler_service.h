// The Compiler RPCs, on gRPC's synchronous API: a call keeps its thread until it is answered, and
// Queue::Enter is what bounds the threads.
#pragma once

#include "kiln/v1/service.grpc.pb.h"
#include "server/daemon/access/access.h"
#include "server/daemon/dispatch/dispatcher.h"
#include "server/daemon/rpc/exchange.h"
#include "server/daemon/telemetry/job_log.h"

namespace kiln {

class CompilerService final
    : public v1::Compiler::WithStreamedUnaryMethod_Compile<v1::Compiler::Service> {
 public:
  CompilerService(const Access& access, Dispatcher& dispatcher, Queue& queue, JobLog& log,
                  std::chrono::nanoseconds stall_timeout)
      : access_(access),
        dispatcher_(dispatcher),
        queue_(queue),
        log_(log),
        stall_watch_(stall_timeout) {}

  grpc::Status StreamedCompile(grpc::ServerContext* context,
                               UnaryExchange::Stream* stream) override;
  grpc::Status CompileStream(grpc::ServerContext* context, StreamExchange::Stream* stream) override;
  grpc::Status GetCapabilities(grpc::ServerContext* context,
                               const v1::GetCapabilitiesRequest* request,
                               v1::Capabilities* capabilities) override;

 private:
  grpc::Status Serve(Exchange& exchange);

  const Access& access_;
  Dispatcher& dispatcher_;
  Queue& queue_;
  JobLog& log_;
  StallWatch stall_watch_;
};

}  // namespace kiln
