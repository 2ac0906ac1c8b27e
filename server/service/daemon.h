// A running kilnd: its workers, its queue and its gRPC server, from start to drain.
#pragma once

#include <grpcpp/server.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>

#include "server/service/admin_service.h"
#include "server/service/compiler_service.h"
#include "server/service/listener.h"

namespace kiln {

struct DaemonOptions {
  Address address;
  std::filesystem::path worker;
  v1::Limits limits;
  // With an empty folder, there is no cache.
  CacheOptions cache;
  // Zero is never.
  std::chrono::nanoseconds idle_exit{};
  std::chrono::nanoseconds drain_timeout{};
  std::chrono::nanoseconds stall_timeout{};
};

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
  const char* AwaitReasonToStop();
  void StopAdmitting();
  v1::ServerStatus Status() const;

  const DaemonOptions options_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Listener listener_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<ResultCache> cache_;
  Queue queue_;
  JobLog log_;
  Dispatcher dispatcher_;
  CompilerService compiler_service_;
  AdminService admin_service_;
  std::once_flag stopped_admitting_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace kiln
