#include "server/daemon/rpc/acceptor.h"

#include <grpcpp/server_posix.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {
namespace {

ino_t SocketInode(int descriptor) {
  struct stat info = {};
  return fstat(descriptor, &info) == 0 && S_ISSOCK(info.st_mode) ? info.st_ino : 0;
}

bool IsUnix(int socket) {
  int family = 0;
  socklen_t size = sizeof(family);
  return getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size) == 0 && family == AF_UNIX;
}

}  // namespace

Acceptor::Acceptor(grpc::ServerBuilder& builder,
                   std::shared_ptr<grpc::ServerCredentials> credentials, uint32_t max_connections,
                   Metrics& metrics)
    : max_connections_(max_connections),
      tcp_server_(builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          std::move(credentials))),
      metrics_(metrics) {}

void Acceptor::Start(grpc::Server& server, std::vector<UniqueFd> sockets) {
  server_ = &server;
  thread_ = std::jthread(
      [this, sockets = std::move(sockets)](const std::stop_token& stop) { Run(stop, sockets); });
}

uint32_t Acceptor::CountConnections() {
  const MutexLock lock(mutex_);
  ForgetClosed();
  return connections_.size();
}

bool Acceptor::HasUndeliveredBytes() {
  const MutexLock lock(mutex_);
  ForgetClosed();
  return std::ranges::any_of(connections_, [](const auto& open) {
    int bytes = 0;
    return !IsUnix(open.first) && ioctl(open.first, SIOCOUTQ, &bytes) == 0 && bytes > 0;
  });
}

void Acceptor::Run(const std::stop_token& stop, const std::vector<UniqueFd>& sockets) {
  const std::stop_callback wake(stop, [&] {
    for (const UniqueFd& socket : sockets) shutdown(socket.get(), SHUT_RDWR);
  });
  std::vector<pollfd> waited;
  waited.reserve(sockets.size());
  for (const UniqueFd& socket : sockets)
    waited.push_back({.fd = socket.get(), .events = POLLIN, .revents = 0});
  while (!stop.stop_requested()) {
    poll(waited.data(), waited.size(), -1);
    for (size_t i = 0; i < sockets.size(); ++i) {
      if (waited[i].revents == POLLIN) AcceptOne(sockets[i]);
    }
  }
}

void Acceptor::AcceptOne(const UniqueFd& socket) {
  UniqueFd connection(accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection) {
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS) return;
    WarnNowAndThen(std::string(
        SystemError(absl::StatusCode::kUnavailable, "connections must wait").message()));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  } else if (MakeRoomFor(connection.get())) {
    HandOver(socket, std::move(connection));
  } else {
    metrics_.CountRefusedConnection();
    WarnNowAndThen(absl::StrCat("closing new connections, since ", max_connections_,
                                " are open; raise --max-connections"));
  }
}

void Acceptor::HandOver(const UniqueFd& socket, UniqueFd connection) {
  // This way gRPC names the peer by its descriptor, through which a call can learn its user.
  if (IsUnix(connection.get()))
    return grpc::AddInsecureChannelFromFd(server_, connection.Release());
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters accepted;
  accepted.listener_fd = socket.get();
  accepted.fd = connection.Release();
  tcp_server_->HandleNewConnection(&accepted);
}

bool Acceptor::MakeRoomFor(int connection) {
  const MutexLock lock(mutex_);
  if (connections_.size() >= max_connections_) ForgetClosed();
  if (connections_.size() >= max_connections_) return false;
  connections_[connection] = SocketInode(connection);
  return true;
}

void Acceptor::ForgetClosed() {
  std::erase_if(connections_,
                [](const auto& open) { return SocketInode(open.first) != open.second; });
}

void Acceptor::WarnNowAndThen(const std::string& message) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_warning_) return;
  next_warning_ = now + std::chrono::seconds(10);
  LogWarning(message);
}

}  // namespace kiln
