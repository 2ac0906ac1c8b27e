// A running kilnd: its workers, its queue and its gRPC server, from start to drain.
#pragma once

#include <grpcpp/server.h>

#include <chrono>
#include <memory>
#include <mutex>

#include "server/daemon/config/daemon_options.h"
#include "server/daemon/rpc/acceptor.h"
#include "server/daemon/rpc/admin_service.h"
#include "server/daemon/rpc/compiler_service.h"
#include "server/daemon/rpc/listener.h"
#include "server/daemon/rpc/records_service.h"
#include "server/daemon/telemetry/monitor.h"

namespace kiln {

class Daemon {
 public:
  // Call it before any thread exists: it blocks the signals that Serve waits for.
  static void TakeOverSignals();

  // Returns once clients can connect.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonOptions& options);

  // Returns after a drain, which SIGTERM, SIGINT, the Shutdown RPC or idleness begins.
  void Serve();

  const Address& address() const { return listener_.address(); }

 private:
  Daemon(const DaemonOptions& options, Listener listener, std::unique_ptr<Pool> pool);

  absl::Status Listen();
  absl::Status StartMonitor();
  const char* AwaitReasonToStop();
  void StopAdmitting();
  void DeliverLastReplies();
  void FlushCache(std::chrono::nanoseconds timeout);
  v1::ServerStatus Status() const;
  std::string RenderMetrics();
  std::string WhyNotReady() const;

  const DaemonOptions options_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  const std::chrono::system_clock::time_point start_time_ = std::chrono::system_clock::now();
  Listener listener_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<ResultCache> cache_;
  Queue queue_;
  const Access access_;
  const CredentialsWatch credentials_watch_;
  Metrics metrics_;
  JobLog log_;
  Dispatcher dispatcher_;
  CompilerService compiler_service_;
  RecordsService records_service_;
  AdminService admin_service_;
  std::once_flag stopped_admitting_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Acceptor> acceptor_;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace kiln
