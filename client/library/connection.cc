#include "client/library/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>

#include <condition_variable>
#include <random>

#include "client/library/private_daemon.h"
#include "client/library/unix_socket.h"
#include "proto/common/address.h"
#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{10};
constexpr milliseconds kLongestPause{500};
constexpr milliseconds kLongTry{5000};
constexpr int kMaxLongTries = 3;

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
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

// Skips gRPC's resolver and load balancer, which a short-lived client would notice.
absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelOver(absl::StatusOr<UniqueFd> socket) {
  if (!socket.ok()) return socket.status();
  return grpc::CreateCustomInsecureChannelFromFd("kilnd", socket->Release(), ChannelArguments());
}

std::string ReasonOf(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find(wire::kReasonTrailer);
  return found == trailers.end() ? "" : std::string(found->second.begin(), found->second.end());
}

// Random, so that clients which were turned away together do not come back together.
milliseconds Jittered(milliseconds pause) {
  std::random_device random;
  return milliseconds(std::uniform_int_distribution(pause.count() / 2, pause.count())(random));
}

void Sleep(Clock::time_point until, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, until, [] { return false; });
}

}  // namespace

struct Client::Connection::Call {
  Call(const CallOptions& options, const Rpc& call_rpc, bool may_start)
      : rpc(call_rpc),
        stop(options.stop),
        // A year is as good as for ever, and cannot overflow the clock.
        deadline(Clock::now() + std::min<milliseconds>(options.timeout, std::chrono::years(1))),
        may_start_daemon(may_start) {}

  absl::Status CheckWanted() const {
    if (stop.stop_requested()) return absl::CancelledError("the call was cancelled");
    if (Clock::now() >= deadline)
      return absl::DeadlineExceededError("the call passed its time limit");
    return absl::OkStatus();
  }

  const Rpc& rpc;
  std::stop_token stop;
  Clock::time_point deadline;
  bool may_start_daemon;
  // Why the server turned the last try away, if it did.
  std::string reason;
};

Client::Connection::Connection(ClientOptions options) : options_(std::move(options)) {
  if (options_.server.empty()) options_.server = Environment("KILN_SERVER");
}

absl::Status Client::Connection::CallWithRetries(const CallOptions& options, const Rpc& rpc) {
  Call call(options, rpc, /*may_start=*/true);
  // Counts from the first of a run of failures, however long the job had run by then.
  Clock::time_point give_up = Clock::time_point::max();
  int long_tries = 0;
  for (milliseconds pause = kFirstPause;; pause = std::min(pause * 2, kLongestPause)) {
    const Clock::time_point started = Clock::now();
    absl::Status status = Try(call);
    if (!absl::IsUnavailable(status) && !absl::IsAborted(status)) return status;

    const Clock::time_point now = Clock::now();
    // A try that ran this long had reached a server, so its failure begins a new run.
    if (now - started > kLongTry && ++long_tries < kMaxLongTries)
      give_up = Clock::time_point::max();
    const Clock::time_point next = std::min(now + Jittered(pause), call.deadline);
    if (call.reason == wire::kQueueFull) {
      give_up = Clock::time_point::max();
    } else {
      give_up = std::min(give_up,
                         now + std::min<milliseconds>(options_.retry_for, std::chrono::years(1)));
      if (now >= give_up || next == call.deadline) return status;
    }
    Sleep(next, call.stop);
  }
}

absl::Status Client::Connection::CallOnce(const CallOptions& options, const Rpc& rpc) {
  Call call(options, rpc, /*may_start=*/false);
  return Try(call);
}

absl::Status Client::Connection::Try(Call& call) {
  call.reason.clear();
  RETURN_IF_ERROR(call.CheckWanted());
  std::unique_lock lock(mutex_);
  std::shared_ptr<grpc::Channel> channel = channel_;
  if (channel == nullptr) {
    // Unlocked, so that each call keeps its own deadline. Racing threads may each open one.
    lock.unlock();
    ASSIGN_OR_RETURN(channel, Open(call));
    lock.lock();
    channel_ = channel;
  }
  lock.unlock();

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + (call.deadline - Clock::now()));
  const std::stop_callback cancel(call.stop, [&] { context.TryCancel(); });
  const grpc::Status status = call.rpc(channel, context);
  if (status.ok()) return absl::OkStatus();

  call.reason = ReasonOf(context);
  auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kCancelled) {
    RETURN_IF_ERROR(call.CheckWanted());
    // Not by this caller, so by a server that is stopping.
    code = absl::StatusCode::kUnavailable;
  }
  if (code != absl::StatusCode::kUnavailable && code != absl::StatusCode::kAborted) {
    return {code, status.error_message()};
  }
  if (call.reason != wire::kQueueFull) {
    // The next try connects afresh, and so can reach this daemon's successor.
    lock.lock();
    if (channel_ == channel) channel_.reset();
  }
  if (!call.reason.empty()) return {code, status.error_message()};
  return {code, "no answer from " +
                    (options_.server.empty() ? "the private daemon" : options_.server) + ": " +
                    status.error_message()};
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Client::Connection::Open(const Call& call) const {
  if (options_.server.empty()) {
    return ChannelOver(call.may_start_daemon
                           ? ConnectOrStartPrivateDaemon([&] { return call.CheckWanted(); })
                           : ConnectToPrivateDaemon());
  }
  ASSIGN_OR_RETURN(const Address address, Address::Parse(options_.server));
  if (address.IsUnix()) return ChannelOver(ConnectUnix(address.socket_path));
  return grpc::CreateCustomChannel("dns:///" + address.ToString(),
                                   grpc::InsecureChannelCredentials(), ChannelArguments());
}

}  // namespace kiln
