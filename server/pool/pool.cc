#include "server/pool/pool.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/job/job.h"
#include "server/job/outcome.h"
#include "server/job/worker.pb.h"
#include "server/pool/refusal.h"

namespace kiln {
namespace {

// A fork takes far less time than a job, so a few spares serve any number of workers.
constexpr uint32_t kMaxSpares = 8;
constexpr std::chrono::milliseconds kPauseAfterKill{200};
// Room for the diagnostics of a job that was stopped at the output limit.
constexpr uint64_t kFrameSlackBytes = 8 << 20;

absl::Status NoWorker(absl::string_view cause) {
  return Refusal(absl::StatusCode::kUnavailable, wire::kNoWorker,
                 absl::StrCat("no worker is available: ", cause));
}

// Sends the job and follows it to its last event, keeping `phase` up to date.
absl::StatusOr<worker::JobEvent> Converse(const Process& process, const v1::CompileRequest& job,
                                          const v1::Limits& limits, const Caller& caller,
                                          v1::Phase& phase) {
  // If this fails because the fork has gone, its last event says why.
  if (const absl::Status sent = WriteFrame(process.socket(), job, caller.patience);
      !absl::IsUnavailable(sent)) {
    RETURN_IF_ERROR(sent);
  }
  while (true) {
    worker::JobEvent event;
    RETURN_IF_ERROR(ReadFrame(process.socket(), event, limits.max_output_bytes() + kFrameSlackBytes,
                              caller.patience));
    if (!event.has_phase()) return event;
    // Phases only advance, so a fork cannot keep this loop from its time limit.
    if (event.phase() <= phase || !v1::Phase_IsValid(event.phase()))
      return absl::DataLossError("a phase is out of order");
    phase = event.phase();
    caller.on_phase(phase);
  }
}

std::string DescribeEnd(int wait_status) {
  if (!WIFSIGNALED(wait_status))
    return absl::StrCat("its process exited with status ", WEXITSTATUS(wait_status));
  if (WTERMSIG(wait_status) != SIGKILL)
    return absl::StrCat("its process died of signal ", WTERMSIG(wait_status));
  return "its process was killed, perhaps because the machine is out of memory; lower kilnd's "
         "--workers";
}

}  // namespace

Pool::Pool(UniqueFd worker, const v1::Limits& limits)
    : spares_(WarmParent(std::move(worker), limits), std::min(limits.workers() + 1, kMaxSpares)) {}

absl::StatusOr<std::unique_ptr<Pool>> Pool::Start(const std::filesystem::path& worker,
                                                  const v1::Limits& limits) {
  UniqueFd program(open(worker.c_str(), O_PATH | O_CLOEXEC));
  if (!program) {
    return SystemError(absl::StatusCode::kNotFound,
                       "kiln-worker must be beside kilnd: " + worker.string());
  }
  std::unique_ptr<Pool> pool(new Pool(std::move(program), limits));
  ASSIGN_OR_RETURN(pool->capabilities_, pool->spares_.AwaitStart());
  *pool->capabilities_.mutable_limits() = limits;

  // A machine that forbids the sandbox should fail now, and not at each user's job. Any outcome of
  // this one-byte job will do.
  v1::CompileRequest probe;
  probe.add_inputs()->set_data(";");
  RETURN_IF_ERROR(CheckRequest(probe, limits));
  RETURN_IF_ERROR(
      pool->Run(probe, {.patience = absl::OkStatus, .on_phase = [](v1::Phase) {}}).status());
  return pool;
}

absl::StatusOr<JobResult> Pool::Run(const v1::CompileRequest& job, const Caller& caller) {
  ASSIGN_OR_RETURN(JobResult attempt, RunOnce(job, caller));
  // That says nothing about the module, so it gets one more try.
  if (attempt.response.crash().killed()) {
    ++rerun_jobs_;
    // Whoever killed it may be killing the spares as well.
    std::this_thread::sleep_for(kPauseAfterKill);
    ASSIGN_OR_RETURN(attempt, RunOnce(job, caller));
  }
  return attempt;
}

absl::StatusOr<JobResult> Pool::RunOnce(const v1::CompileRequest& job, const Caller& caller) {
  const v1::Limits& limits = capabilities_.limits();
  auto process = spares_.Take(caller.patience);
  if (!process.ok()) {
    return absl::IsUnavailable(process.status()) ? NoWorker(process.status().message())
                                                 : process.status();
  }

  const auto deadline = std::chrono::steady_clock::now() +
                        std::chrono::duration<double>(limits.job_timeout_seconds());
  bool timed_out = false;
  const Patience until_limit = [&] {
    timed_out = std::chrono::steady_clock::now() > deadline;
    return timed_out ? absl::DeadlineExceededError("") : caller.patience();
  };
  v1::Phase phase = v1::PHASE_UNSPECIFIED;
  auto event = Converse(**process, job, limits, {until_limit, caller.on_phase}, phase);

  JobResult attempt;
  if (event.ok()) {
    spares_.Retire(*std::move(process));
    if (event->has_invalid_argument()) return absl::InvalidArgumentError(event->invalid_argument());
    if (!event->has_response()) return NoWorker(event->unusable());
    attempt.response = std::move(*event->mutable_response());
    attempt.depends_on_names = !event->independent_of_names();
    return attempt;
  }

  const int wait_status = (*process)->Stop();
  if (timed_out) {
    FailOverLimit(attempt.response, v1::CompileResponse::TIME, limits, phase);
    return attempt;
  }
  const bool garbled = absl::IsDataLoss(event.status());
  if (!garbled && !absl::IsUnavailable(event.status())) return event.status();
  v1::Crash crash;
  crash.set_message(garbled ? "its reply was garbled" : DescribeEnd(wait_status));
  crash.set_killed(!garbled && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL);
  FailCrashed(attempt.response, crash, phase);
  return attempt;
}

}  // namespace kiln
