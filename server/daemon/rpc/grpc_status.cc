#include "server/daemon/rpc/grpc_status.h"

#include "proto/common/text.h"
#include "proto/common/wire.h"

namespace kiln {

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  // Percent-encoding can triple it, and past 8 KiB a client sees only RESOURCE_EXHAUSTED.
  constexpr size_t kMaxMessageBytes = 1500;
  if (const auto reason = status.GetPayload(wire::kReasonTrailer)) {
    context.AddTrailingMetadata(wire::kReasonTrailer, std::string(*reason));
  }
  return {static_cast<grpc::StatusCode>(status.code()),
          Abbreviate(std::string(status.message()), kMaxMessageBytes)};
}

}  // namespace kiln
