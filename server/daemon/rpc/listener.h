// The address that a daemon serves, and its sole claim to it.
//
// A lock file beside a Unix socket says who owns the path. The socket is bound under a temporary
// name and renamed into place, so that a client finds either the stale one or one that listens.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "proto/common/address.h"
#include "proto/common/unique_fd.h"

namespace kiln {

class Listener {
 public:
  // Fails if another daemon has the socket.
  static absl::StatusOr<Listener> Claim(const Address& address);

  Listener(Listener&&) = default;
  ~Listener() { Withdraw(); }

  // Once the server runs: lets clients find it, and gives the listening sockets.
  absl::StatusOr<std::vector<UniqueFd>> Open();
  // False once something else has removed or replaced the socket.
  bool IsReachable() const;
  // Frees a Unix socket's path for a successor. Open connections go on.
  void Withdraw();

  const Address& address() const { return address_; }

 private:
  explicit Listener(Address address) : address_(std::move(address)) {}
  absl::StatusOr<std::vector<UniqueFd>> OpenUnix();
  absl::StatusOr<std::vector<UniqueFd>> OpenTcp();

  Address address_;
  UniqueFd folder_;
  UniqueFd lock_;
  // The published socket.
  UniqueFd socket_file_;
};

}  // namespace kiln
