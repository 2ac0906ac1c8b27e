// An open way to a daemon: the channel, and the headers that each call on it carries.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/library/credentials.h"

namespace kiln {

class Channel {
 public:
  // Reads the credentials afresh. An error from `keep_waiting` ends any wait for the daemon.
  // DEADLINE_EXCEEDED may also mean that a daemon has the socket, but is hung.
  static absl::StatusOr<std::shared_ptr<const Channel>> Open(
      const ClientSettings& options, bool may_start_daemon,
      const std::function<absl::Status()>& keep_waiting);

  const std::shared_ptr<grpc::Channel>& grpc_channel() const { return grpc_channel_; }

  void AddHeaders(grpc::ClientContext& context) const;

 private:
  std::shared_ptr<grpc::Channel> grpc_channel_;
  std::string token_;
  std::string client_name_;
};

}  // namespace kiln
