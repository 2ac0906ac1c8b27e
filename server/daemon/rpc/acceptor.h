// Accepts connections, up to a number, and hands them to gRPC. Its own listener has no such bound,
// and stops for good if it once runs out of descriptors. Thread-safe.
#pragma once

#include <grpcpp/server_builder.h>
#include <sys/types.h>

#include <map>
#include <thread>
#include <vector>

#include "proto/common/mutex.h"
#include "proto/common/unique_fd.h"
#include "server/daemon/telemetry/metrics.h"

namespace kiln {

class Acceptor {
 public:
  Acceptor(grpc::ServerBuilder& builder, std::shared_ptr<grpc::ServerCredentials> credentials,
           uint32_t max_connections, Metrics& metrics);

  // Once the server runs. The sockets are listening, and do not block.
  void Start(grpc::Server& server, std::vector<UniqueFd> sockets);
  // Before the server stops. Closes the sockets.
  void Stop() { thread_ = {}; }

  uint32_t CountConnections();
  // Whether a TCP connection holds bytes that its peer has not acknowledged.
  bool HasUndeliveredBytes();

 private:
  void Run(const std::stop_token& stop, const std::vector<UniqueFd>& sockets);
  void AcceptOne(const UniqueFd& socket);
  void HandOver(const UniqueFd& socket, UniqueFd connection);
  bool MakeRoomFor(int connection);
  void ForgetClosed() KILN_REQUIRES(mutex_);
  void WarnNowAndThen(const std::string& message);

  const uint32_t max_connections_;
  const std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tcp_server_;
  grpc::Server* server_ = nullptr;
  Metrics& metrics_;
  std::chrono::steady_clock::time_point next_warning_;

  Mutex mutex_;
  // gRPC does not say when it closes a connection. It has, if the descriptor has another inode.
  std::map<int, ino_t> connections_ KILN_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace kiln
