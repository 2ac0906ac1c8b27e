// A client's channel to its daemon, and the policy for trying a call again. Thread-safe.
#pragma once

#include "client/library/channel.h"
#include "client/library/credentials.h"
#include "kiln/client.h"
#include "proto/common/mutex.h"
#include "proto/common/status.h"

namespace kiln {

class Client::Connection {
 public:
  // One try of one RPC.
  using Rpc =
      std::function<grpc::Status(const std::shared_ptr<grpc::Channel>&, grpc::ClientContext&)>;

  explicit Connection(ClientOptions options);

  bool IsTcp() const { return !options_.server.empty() && !options_.server.starts_with("unix:"); }

  // For an RPC that is safe to repeat. Starts a private daemon if one is needed.
  absl::Status CallWithRetries(const CallOptions& options, const Rpc& rpc);
  // For one that is about the daemon that runs now.
  absl::Status CallOnce(const CallOptions& options, const Rpc& rpc);

  // Makes a unary RPC, by either of the two ways above.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Ask(absl::Status (Connection::*way)(const CallOptions&, const Rpc&),
                               const CallOptions& options,
                               grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                            Response*),
                               const Request& request = {}) {
    Response response;
    RETURN_IF_ERROR((this->*way)(options, [&](const auto& channel, auto& context) {
      return (Stub(channel).*method)(&context, request, &response);
    }));
    return response;
  }

 private:
  struct Call;

  absl::Status Try(Call& call);
  absl::StatusOr<std::shared_ptr<const Channel>> CurrentChannel(Call& call);
  // The error for a call that is not tried again.
  absl::Status Explain(const Call& call, const absl::Status& status) const;

  const ClientSettings options_;
  Mutex mutex_;
  std::shared_ptr<const Channel> channel_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
