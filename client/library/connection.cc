#include "client/library/connection.h"

#include <condition_variable>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/library/private_daemon.h"
#include "client/library/tls_diagnosis.h"
#include "proto/common/wire.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{10};
constexpr milliseconds kLongestPause{500};
constexpr milliseconds kLongTry{5000};
constexpr int kMaxLongTries = 3;
// Behind a balancer, the next try may well reach a daemon that is not draining. A private
// daemon that has exited is replaced, which on a busy machine can take all of retry_for.
constexpr int kMinTriesIfRefused = 4;
// gRPC's words, from a daemon that is under a limit on tasks. Threads come free as jobs end, so it
// is tried for this many times as long.
constexpr char kNoThread[] = "Server Threadpool Exhausted";
constexpr int kPatienceIfNoThread = 15;

std::string ReasonOf(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto found = trailers.find(wire::kReasonTrailer);
  return found == trailers.end() ? "" : std::string(found->second.begin(), found->second.end());
}

// kilnd's own errors never look like these. A proxy ends a stream so when its daemon dies, and gRPC
// when it is out of threads or memory. The texts are those of gRPC 1.51.
bool IsLostInTransit(const grpc::Status& status) {
  const std::string& message = status.error_message();
  return status.error_code() == grpc::UNKNOWN || message.starts_with("Received RST_STREAM") ||
         message == kNoThread || message == "Buffers full";
}

// Random, so that clients which were turned away together do not come back together.
milliseconds Jittered(milliseconds pause) {
  std::random_device random;
  return milliseconds(std::uniform_int_distribution(pause.count() / 2, pause.count())(random));
}

void Sleep(Clock::time_point until, const std::stop_token& stop) {
  Mutex mutex;
  MutexLock lock(mutex);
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
  // The last try had a channel, but got no word from the server.
  bool unanswered = false;
  bool hung = false;
};

Client::Connection::Connection(ClientOptions options)
    : options_(WithEnvironment(std::move(options))) {}

absl::Status Client::Connection::CallWithRetries(const CallOptions& options, const Rpc& rpc) {
  Call call(options, rpc, /*may_start=*/true);
  // Counts from the first of a run of failures, however long the job had run by then.
  Clock::time_point give_up = Clock::time_point::max();
  int long_tries = 0;
  int refusals = 0;
  for (milliseconds pause = kFirstPause;; pause = std::min(pause * 2, kLongestPause)) {
    const Clock::time_point started = Clock::now();
    absl::Status status = Try(call);
    if (call.hung || IsForWrongSettings(status) ||
        (!absl::IsUnavailable(status) && !absl::IsAborted(status)))
      return Explain(call, status);

    const Clock::time_point now = Clock::now();
    // A try that ran this long had reached a server, so its failure begins a new run.
    if (now - started > kLongTry && ++long_tries < kMaxLongTries)
      give_up = Clock::time_point::max();
    const Clock::time_point next = std::min(now + Jittered(pause), call.deadline);
    if (call.reason == wire::kQueueFull) {
      give_up = Clock::time_point::max();
    } else {
      const int factor = status.message() == kNoThread ? kPatienceIfNoThread : 1;
      give_up = std::min(give_up, now + factor * std::min<milliseconds>(options_.retry_for,
                                                                        std::chrono::years(1)));
      const bool refused = !call.reason.empty() || (call.unanswered && options_.server.empty());
      const bool owed_a_try = refused && ++refusals < kMinTriesIfRefused;
      if ((now >= give_up && !owed_a_try) || next == call.deadline) return Explain(call, status);
    }
    Sleep(next, call.stop);
  }
}

absl::Status Client::Connection::CallOnce(const CallOptions& options, const Rpc& rpc) {
  Call call(options, rpc, /*may_start=*/false);
  return Explain(call, Try(call));
}

absl::Status Client::Connection::Try(Call& call) {
  call.reason.clear();
  call.unanswered = false;
  RETURN_IF_ERROR(call.CheckWanted());
  ASSIGN_OR_RETURN(const std::shared_ptr<const Channel> channel, CurrentChannel(call));

  grpc::ClientContext context;
  channel->AddHeaders(context);
  context.set_deadline(std::chrono::system_clock::now() + (call.deadline - Clock::now()));
  const std::stop_callback cancel(call.stop, [&] { context.TryCancel(); });
  const grpc::Status status = call.rpc(channel->grpc_channel(), context);
  if (status.ok()) return absl::OkStatus();

  call.reason = ReasonOf(context);
  auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kCancelled) {
    RETURN_IF_ERROR(call.CheckWanted());
    // The caller did not cancel, so a server that is stopping did.
    code = absl::StatusCode::kUnavailable;
  }
  if (IsLostInTransit(status)) code = absl::StatusCode::kUnavailable;
  const bool turned_away =
      code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kAborted;
  // A new channel can reach this daemon's successor, or over TCP another daemon of its farm, and
  // has the token that is in the file now.
  if (turned_away ? call.reason != wire::kQueueFull || IsTcp()
                  : code == absl::StatusCode::kUnauthenticated) {
    const MutexLock lock(mutex_);
    if (channel_ == channel) channel_.reset();
  }
  call.unanswered = turned_away && call.reason.empty();
  return {code, status.error_message()};
}

absl::StatusOr<std::shared_ptr<const Channel>> Client::Connection::CurrentChannel(Call& call) {
  if (const MutexLock lock(mutex_); channel_ != nullptr) return channel_;
  // Unlocked, so that each call keeps its own deadline. Racing threads may each open one.
  auto channel = Channel::Open(options_, call.may_start_daemon, [&] { return call.CheckWanted(); });
  if (absl::IsDeadlineExceeded(channel.status()) && call.CheckWanted().ok()) {
    call.hung = call.unanswered = true;
    return absl::UnavailableError(channel.status().message());
  }
  if (const MutexLock lock(mutex_); channel.ok()) channel_ = *channel;
  return channel;
}

absl::Status Client::Connection::Explain(const Call& call, const absl::Status& status) const {
  if (!call.unanswered) return status;
  const char* hint =
      status.message() == kNoThread ? "; raise kilnd's `ulimit -u` or `ulimit -v`" : "";
  if (const auto address = Address::Parse(options_.server); address.ok() && !address->IsUnix()) {
    if (absl::StrContains(status.message(), "status: 503")) {
      hint = "; its proxy has no daemon that is ready";
    } else if (!options_.tls_ca.empty()) {
      if (call.CheckWanted().ok()) RETURN_IF_ERROR(DiagnoseTls(*address, options_));
    } else if (absl::StrContains(status.message(), "Socket closed") ||
               absl::StrContains(status.message(), "reset by peer")) {
      hint = "; if it uses TLS, set KILN_TLS_CA";
    }
  }
  return {status.code(),
          absl::StrCat("no answer from ",
                       options_.server.empty() ? "the private daemon" : options_.server, ": ",
                       status.message(), hint)};
}

}  // namespace kiln
