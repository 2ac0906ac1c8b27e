// Where a status meets the wire.
#pragma once

#include <grpcpp/server_context.h>

#include "absl/status/status.h"

namespace kiln {

// Also sends a refusal's reason, as a trailer.
grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context);

}  // namespace kiln
