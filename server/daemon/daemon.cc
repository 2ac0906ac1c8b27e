#include "server/daemon/daemon.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/ulimits.h"
#include "server/daemon/rpc/bounded_inflate.h"
#include "server/daemon/telemetry/gauges.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;

// How often the main thread looks up from waiting for a signal.
constexpr milliseconds kTick{100};
constexpr std::chrono::seconds kTimeToFlush{30};

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  return signals;
}

bool AwaitStopSignal(milliseconds timeout) {
  const sigset_t signals = StopSignals();
  const timespec limit = {.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds(timeout).count()};
  return sigtimedwait(&signals, nullptr, &limit) > 0;
}

// Reflection checks no token, and each of its streams holds a thread for as long as its caller
// likes. To link its plugin is to register it.
class WithoutReflection final : public grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments*) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    std::erase_if(*plugins,
                  [](const auto& plugin) { return plugin->name() == "proto_server_reflection"; });
  }
};

std::unique_ptr<ResultCache> OpenCache(const CacheOptions& options,
                                       const v1::Capabilities& capabilities) {
  if (options.folder.empty()) return nullptr;
  return std::make_unique<ResultCache>(options, capabilities, LogWarning);
}

}  // namespace

Daemon::Daemon(const DaemonOptions& options, Listener listener, std::unique_ptr<Pool> pool)
    : options_(options),
      listener_(std::move(listener)),
      pool_(std::move(pool)),
      cache_(OpenCache(options.cache, pool_->capabilities())),
      queue_(options.limits),
      access_(listener_.address(), options.access),
      credentials_watch_(options.access),
      log_(metrics_),
      dispatcher_(*pool_, queue_, cache_.get()),
      compiler_service_(access_, dispatcher_, queue_, log_, options.stall_timeout),
      records_service_(access_, queue_, log_, cache_.get(), options.stall_timeout),
      admin_service_(
          access_, log_, cache_.get(), [this] { return Status(); },
          [this] {
            StopAdmitting();
            queue_.AwaitEmpty(options_.drain_timeout);
            FlushCache(kTimeToFlush);
          }) {}

void Daemon::TakeOverSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // If this were inherited as ignored, workers could not be reaped, or signalled safely.
  signal(SIGCHLD, SIG_DFL);
}

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  ASSIGN_OR_RETURN(Listener listener, Listener::Claim(options.address));
  ASSIGN_OR_RETURN(auto pool, Pool::Start(options.worker, options.limits));
  std::unique_ptr<Daemon> daemon(new Daemon(options, std::move(listener), std::move(pool)));
  RETURN_IF_ERROR(daemon->Listen());
  RETURN_IF_ERROR(daemon->StartMonitor());
  return daemon;
}

absl::Status Daemon::Listen() {
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  if (options_.access.tokens != nullptr) builder.SetOption(std::make_unique<WithoutReflection>());
  acceptor_ =
      std::make_unique<Acceptor>(builder, ServerCredentialsFor(options_.access.certificates),
                                 options_.limits.max_connections(), metrics_);
  builder.RegisterService(&compiler_service_)
      .RegisterService(&records_service_)
      .RegisterService(&admin_service_);
  builder.SetMaxReceiveMessageSize(static_cast<int>(options_.limits.max_message_bytes()));
  LimitInflatedMessages(options_.limits.max_message_bytes());
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Pings find a caller that vanished without closing, and free its place in the queue.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // On a slow link, a ping waits behind megabytes of a reply.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 180'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  // A connection that does nothing gives its place back. Over TCP, a channel reconnects by itself.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  if (!address().IsUnix()) builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 300'000);
  // Queue::Enter refuses first, and says why. This is for calls that never get that far.
  constexpr int kThreadsForOtherCalls = 256;
  constexpr int kMinThreads = 4;
  // gRPC gathers all of a message before it checks the size.
  builder.SetResourceQuota(
      grpc::ResourceQuota()
          .Resize(options_.grpc_buffer_bytes)
          .SetMaxThreads(static_cast<int>(std::max<size_t>(
              AffordableThreads(queue_.max_calls() + kThreadsForOtherCalls), kMinThreads))));
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return absl::FailedPreconditionError("cannot start gRPC's server");
  server_->GetHealthCheckService()->SetServingStatus(v1::Compiler::service_full_name(), true);
  ASSIGN_OR_RETURN(std::vector<UniqueFd> sockets, listener_.Open());
  acceptor_->Start(*server_, std::move(sockets));
  return absl::OkStatus();
}

absl::Status Daemon::StartMonitor() {
  if (!options_.metrics_address) return absl::OkStatus();
  ASSIGN_OR_RETURN(monitor_, Monitor::Start(*options_.metrics_address,
                                            {.metrics = [this] { return RenderMetrics(); },
                                             .why_not_ready = [this] { return WhyNotReady(); }}));
  LogInfo("serving metrics on " + monitor_->address().ToString());
  return absl::OkStatus();
}

void Daemon::Serve() {
  LogInfo(absl::StrCat("listening on ", address().ToString(), " with ", options_.limits.workers(),
                       " workers, as ", pool_->capabilities().compiler_identity(), " (",
                       DescribeAccess(options_.access), ")"));
  const char* reason = AwaitReasonToStop();
  StopAdmitting();
  LogInfo(absl::StrCat("draining: ", reason));

  // A second signal means that the operator will not wait.
  const auto deadline = std::chrono::steady_clock::now() + options_.drain_timeout;
  bool drained = false;
  do {
    drained = queue_.AwaitEmpty(kTick);
  } while (!drained && std::chrono::steady_clock::now() < deadline && !AwaitStopSignal({}));

  acceptor_->Stop();
  if (drained) {
    FlushCache(kTimeToFlush);
    DeliverLastReplies();
  }
  // gRPC waits for each client to answer its goodbye, and one that has no call does not listen.
  constexpr milliseconds kTimeForGoodbyes{500};
  server_->Shutdown(std::chrono::system_clock::now() +
                    (drained ? kTimeForGoodbyes : milliseconds{}));
  FlushCache(std::chrono::seconds(1));
  // A successor may want its port as soon as it reads the next line.
  monitor_.reset();
  LogInfo("stopped");
}

// To close a TCP connection can lose what is on its way through it.
void Daemon::DeliverLastReplies() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (acceptor_->HasUndeliveredBytes() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(milliseconds(10));
}

const char* Daemon::AwaitReasonToStop() {
  while (!AwaitStopSignal(kTick)) {
    if (queue_.load().closed) return "asked to stop";
    if (!listener_.IsReachable()) return "the socket was removed";
    if (options_.idle_exit.count() > 0 && queue_.CloseIfIdleFor(options_.idle_exit)) return "idle";
  }
  return "signalled";
}

void Daemon::StopAdmitting() {
  std::call_once(stopped_admitting_, [this] {
    listener_.Withdraw();
    queue_.Close();
    server_->GetHealthCheckService()->Shutdown();
  });
}

void Daemon::FlushCache(std::chrono::nanoseconds timeout) {
  if (cache_ != nullptr) cache_->Flush(timeout);
}

std::string Daemon::RenderMetrics() {
  Gauges gauges;
  gauges.AddDaemon(*pool_, queue_.load(), acceptor_->CountConnections());
  gauges.AddCredentials(credentials_watch_.stale());
  if (options_.access.certificates) gauges.AddCertificate(options_.access.certificates->expiry());
  if (cache_ != nullptr) gauges.AddCache(*cache_);
  gauges.AddProcess(start_time_);
  return metrics_.Render(gauges.families());
}

// A full queue is not a reason: under load, every daemon of a farm would drop out together.
std::string Daemon::WhyNotReady() const {
  if (queue_.load().closed) return "draining";
  if (const auto& certificates = options_.access.certificates;
      certificates != nullptr && certificates->expiry() < std::chrono::system_clock::now()) {
    return "the certificate has expired";
  }
  return pool_->health().can_fork ? "" : "no worker can be started";
}

v1::ServerStatus Daemon::Status() const {
  const Queue::Load load = queue_.load();
  v1::ServerStatus status;
  status.set_pid(getpid());
  status.set_address(ToUtf8(address().ToString()));
  status.set_uptime_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count());
  status.set_draining(load.closed);
  status.set_running_jobs(load.running);
  status.set_queued_jobs(load.queued + dispatcher_.followers());
  for (const auto& [outcome, count] : log_.counts())
    (*status.mutable_finished_jobs())[outcome] = count;
  status.set_compiler_identity(pool_->capabilities().compiler_identity());
  *status.mutable_limits() = options_.limits;
  return status;
}

}  // namespace kiln
