// The address that a daemon serves, and its sole claim to it.
//
// gRPC unlinks whatever is at a Unix socket's path when it binds, and again when it stops. Either
// could take the socket from under another daemon. So a lock file beside the socket says who owns
// the path, and gRPC binds a temporary name that is renamed into place.
#pragma once

#include <grpcpp/server_builder.h>

#include <string>

#include "absl/status/statusor.h"
#include "proto/common/address.h"
#include "proto/common/unique_fd.h"

namespace kiln {

class Listener {
 public:
  // Fails if another daemon has the socket, or if a TCP address is not loopback.
  static absl::StatusOr<Listener> Claim(const Address& address);

  Listener(Listener&&) = default;
  ~Listener() { Withdraw(); }

  // The listener must stay where it is until Publish.
  void AddTo(grpc::ServerBuilder& builder);
  // Once the server runs: lets clients find it. A stale socket is replaced.
  absl::Status Publish();
  // False once something else has removed or replaced the socket.
  bool IsReachable() const;
  // Frees a Unix socket's path for a successor. Open connections go on.
  void Withdraw();

  const Address& address() const { return address_; }

 private:
  explicit Listener(Address address) : address_(std::move(address)) {}
  std::string TemporaryPath() const;

  Address address_;
  UniqueFd folder_;
  UniqueFd lock_;
  // The published socket.
  UniqueFd socket_file_;
};

}  // namespace kiln
