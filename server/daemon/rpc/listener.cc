#include "server/daemon/rpc/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/unix_socket.h"

namespace kiln {
namespace {

constexpr auto kFailure = absl::StatusCode::kFailedPrecondition;

// Sets errno on failure.
bool Listen(const UniqueFd& socket, const sockaddr* address, socklen_t size) {
  return socket && bind(socket.get(), address, size) == 0 && listen(socket.get(), SOMAXCONN) == 0;
}

UniqueFd NewSocket(int family) {
  return UniqueFd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void SetOption(const UniqueFd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof(value));
}

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

}  // namespace

absl::StatusOr<Listener> Listener::Claim(const Address& address) {
  Listener listener(address);
  if (!address.IsUnix()) return listener;

  const std::filesystem::path& path = address.socket_path;
  listener.folder_ = UniqueFd(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!listener.folder_)
    return SystemError(kFailure, "cannot open the socket's folder " + path.parent_path().string());
  if (struct stat existing = {};
      lstat(path.c_str(), &existing) == 0 && !S_ISSOCK(existing.st_mode)) {
    return absl::FailedPreconditionError(path.string() +
                                         " exists and is not a socket; choose another path");
  }
  const std::string lock_path = path.string() + ".lock";
  UniqueFd lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock) return SystemError(kFailure, "cannot create " + lock_path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::AlreadyExistsError(absl::StrCat(
        "another kilnd is listening on ", address.ToString(), "; stop it, or choose another path"));
  }
  if (ConnectUnix(path).ok()) {
    return absl::AlreadyExistsError(absl::StrCat("another program is listening on ",
                                                 address.ToString(), "; choose another path"));
  }
  listener.lock_ = std::move(lock);
  return listener;
}

absl::StatusOr<std::vector<UniqueFd>> Listener::Open() {
  return address_.IsUnix() ? OpenUnix() : OpenTcp();
}

absl::StatusOr<std::vector<UniqueFd>> Listener::OpenUnix() {
  // Through the folder's descriptor, since a socket's path holds only 107 bytes.
  const std::string temporary = absl::StrCat(folder_.ProcPath(), "/.kilnd-", getpid());
  sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = {}};
  temporary.copy(name.sun_path, sizeof(name.sun_path) - 1);
  unlink(temporary.c_str());
  std::vector<UniqueFd> sockets;
  if (Listen(sockets.emplace_back(NewSocket(AF_UNIX)), reinterpret_cast<sockaddr*>(&name),
             sizeof(name))) {
    socket_file_ = UniqueFd(open(temporary.c_str(), O_PATH | O_CLOEXEC));
    if (rename(temporary.c_str(), address_.socket_path.c_str()) == 0) return sockets;
  }
  const int error = errno;
  unlink(temporary.c_str());
  return SystemError(kFailure, "cannot create " + address_.socket_path.string(), error);
}

absl::StatusOr<std::vector<UniqueFd>> Listener::OpenTcp() {
  const std::string failure = "cannot listen on " + address_.ToString();
  addrinfo wanted = {};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address_.BareHost().c_str(), nullptr, &wanted, &found))
    return absl::FailedPreconditionError(absl::StrCat(failure, ": ", gai_strerror(error)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  // A name may have addresses that this machine cannot use, such as ::1 without IPv6.
  std::vector<UniqueFd> sockets;
  std::set<std::string> tried;
  int error = 0;
  for (addrinfo* next = found; next != nullptr; next = next->ai_next) {
    if (!tried.emplace(reinterpret_cast<char*>(next->ai_addr), next->ai_addrlen).second) continue;
    UniqueFd socket = NewSocket(next->ai_family);
    if (socket) {
      SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
      SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
      if (next->ai_family == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    PortOf(next->ai_addr) = htons(address_.port);
    if (Listen(socket, next->ai_addr, next->ai_addrlen)) {
      getsockname(socket.get(), next->ai_addr, &next->ai_addrlen);
      address_.port = ntohs(PortOf(next->ai_addr));
      sockets.push_back(std::move(socket));
      continue;
    }
    error = errno;
    if (error == EADDRINUSE)
      return absl::FailedPreconditionError(failure + "; is another program using it?");
  }
  if (sockets.empty()) return SystemError(kFailure, failure, error);
  return sockets;
}

bool Listener::IsReachable() const {
  struct stat file = {};
  return !address_.IsUnix() || (fstat(socket_file_.get(), &file) == 0 && file.st_nlink > 0);
}

void Listener::Withdraw() {
  if (!lock_) return;
  if (IsReachable()) unlink(address_.socket_path.c_str());
  lock_ = UniqueFd();
}

}  // namespace kiln
