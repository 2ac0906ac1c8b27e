#include "client/library/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <poll.h>
#include <sys/socket.h>

#include "client/library/http2.h"
#include "client/library/private_daemon.h"
#include "proto/common/status.h"
#include "proto/common/unix_socket.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;
using KeepWaiting = std::function<absl::Status()>;
using Connect = std::function<absl::StatusOr<UniqueFd>()>;

grpc::ChannelArguments ChannelArguments() {
  grpc::ChannelArguments arguments;
  // The server bounds its replies.
  arguments.SetMaxReceiveMessageSize(-1);
  // https_proxy would capture loopback calls too.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new channel must not inherit the last one's backoff, which starts at a second.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // How long a host that never answers can hold up a connection.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 3000);
  // A job can be silent for minutes. Pings tell that from a server that has gone.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 6000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 6000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

bool SpeaksSoon(const UniqueFd& socket) {
  constexpr int kMilliseconds = 50;
  pollfd waited = {.fd = socket.get(), .events = POLLIN, .revents = 0};
  return poll(&waited, 1, kMilliseconds) > 0;
}

// The kernel accepts a connection even for a daemon that is hung. One that is not speaks first. A
// proxy may wait to be spoken to, which takes a second connection, since the first is for gRPC.
absl::Status AwaitSignOfLife(const UniqueFd& socket, const Connect& connect, milliseconds limit,
                             const KeepWaiting& keep_waiting) {
  if (SpeaksSoon(socket)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const UniqueFd probe, connect());
  send(probe.get(), kHttp2Opening.data(), kHttp2Opening.size(), MSG_NOSIGNAL);
  for (const auto start = std::chrono::steady_clock::now(); !SpeaksSoon(probe);) {
    RETURN_IF_ERROR(keep_waiting());
    if (std::chrono::steady_clock::now() - start > limit)
      return absl::DeadlineExceededError("it has its socket, but is stopped or hung; restart it");
  }
  return absl::OkStatus();
}

// Skips gRPC's resolver and load balancer, which a short-lived client would notice.
absl::StatusOr<std::shared_ptr<grpc::Channel>> UnixChannel(const Connect& connect,
                                                           milliseconds retry_for,
                                                           const KeepWaiting& keep_waiting) {
  ASSIGN_OR_RETURN(UniqueFd socket, connect());
  // Making credentials initialises gRPC, which overlaps with the wait for the daemon.
  const auto library = grpc::InsecureChannelCredentials();
  const milliseconds limit = 5 * std::clamp(retry_for, milliseconds(400), milliseconds(12'000));
  RETURN_IF_ERROR(AwaitSignOfLife(socket, connect, limit, keep_waiting));
  return grpc::CreateCustomInsecureChannelFromFd("kilnd", socket.Release(), ChannelArguments());
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> TcpChannel(const Address& address,
                                                          const ClientSettings& options) {
  ASSIGN_OR_RETURN(const TlsFiles tls, ReadTlsFiles(options));
  return grpc::CreateCustomChannel("dns:///" + address.ToString(),
                                   tls.authorities.empty()
                                       ? grpc::InsecureChannelCredentials()
                                       : grpc::SslCredentials({.pem_root_certs = tls.authorities,
                                                               .pem_private_key = tls.key,
                                                               .pem_cert_chain = tls.cert}),
                                   ChannelArguments());
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Channel>> Channel::Open(const ClientSettings& options,
                                                             bool may_start_daemon,
                                                             const KeepWaiting& keep_waiting) {
  auto channel = std::make_shared<Channel>();
  channel->client_name_ = ClientName();
  Connect connect = [&] {
    return may_start_daemon ? ConnectOrStartPrivateDaemon(keep_waiting) : ConnectToPrivateDaemon();
  };
  if (!options.server.empty()) {
    ASSIGN_OR_RETURN(const Address address, Address::Parse(options.server));
    ASSIGN_OR_RETURN(channel->token_, ReadToken(options, address));
    if (!address.IsUnix()) {
      ASSIGN_OR_RETURN(channel->grpc_channel_, TcpChannel(address, options));
      return channel;
    }
    connect = [address] { return ConnectUnix(address.socket_path); };
  }
  ASSIGN_OR_RETURN(channel->grpc_channel_, UnixChannel(connect, options.retry_for, keep_waiting));
  return channel;
}

void Channel::AddHeaders(grpc::ClientContext& context) const {
  context.AddMetadata(wire::kClientHeader, client_name_);
  if (!token_.empty()) context.AddMetadata(wire::kAuthorizationHeader, wire::kBearer + token_);
}

}  // namespace kiln
