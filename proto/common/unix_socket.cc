#include "proto/common/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/common/status.h"

namespace kiln {

absl::StatusOr<UniqueFd> ConnectUnix(const std::filesystem::path& path) {
  const auto failure = [&] {
    return SystemError(absl::StatusCode::kUnavailable, "cannot connect to unix:" + path.string());
  };
  // An address holds only 107 bytes, so name the socket by a descriptor.
  const UniqueFd file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file) return failure();
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  file.ProcPath().copy(address.sun_path, sizeof(address.sun_path) - 1);

  UniqueFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!connection ||
      connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    return failure();
  }
  return connection;
}

std::optional<uid_t> UserOfUnixPeer(int connection) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

}  // namespace kiln
