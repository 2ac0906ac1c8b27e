// The client's side of one CompileStream call.
#pragma once

#include "kiln/client.h"
#include "kiln/v1/service.grpc.pb.h"

namespace kiln {

// The request as a stream begins: its large inputs are digests alone.
v1::CompileStreamRequest StreamOpening(const v1::CompileRequest& request, size_t chunk_bytes);

// Of `options`, it uses the callbacks.
grpc::Status CompileOverStream(v1::Compiler::Stub& stub, grpc::ClientContext& context,
                               const v1::CompileStreamRequest& opening,
                               const v1::CompileRequest& request, size_t chunk_bytes,
                               const CallOptions& options, v1::CompileResponse& response);

}  // namespace kiln
