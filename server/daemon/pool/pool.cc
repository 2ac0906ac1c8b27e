#include "server/daemon/pool/pool.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "server/daemon/queue/refusal.h"
#include "server/job/build_id.h"
#include "server/job/job.h"

namespace kiln {
namespace {

// A fork takes far less time than a job, so a few spares serve any number of workers.
constexpr uint32_t kMaxSpares = 8;
constexpr std::chrono::milliseconds kPauseAfterKill{200};

absl::Status NoWorker(absl::string_view cause) {
  return Refusal(absl::StatusCode::kUnavailable, wire::kNoWorker,
                 absl::StrCat("no worker is available: ", cause));
}

// The daemon decides bytes too: it fills in a request's defaults, and chooses what to cut.
std::string IdentityWithDaemon(const v1::Capabilities& worker) {
  const std::string hash = DigestOf(worker.compiler_identity() + " " + OwnBuildId()).hash();
  return absl::StrCat("kiln-", worker.kiln_version(), "-llvm-", worker.llvm_version(), "-",
                      absl::BytesToHexString(hash.substr(0, 20)));
}

}  // namespace

absl::StatusOr<JobResult> ResultOf(worker::JobEvent end) {
  if (end.has_invalid_argument()) return absl::InvalidArgumentError(end.invalid_argument());
  if (!end.has_response()) return NoWorker(end.unusable());
  return JobResult{std::move(*end.mutable_response()), !end.independent_of_names()};
}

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
  pool->capabilities_.set_compiler_identity(IdentityWithDaemon(pool->capabilities_));

  // A machine that forbids the sandbox should fail now, and not at each user's job. Any outcome of
  // this one-byte job will do.
  v1::CompileRequest probe;
  probe.add_inputs()->set_data(";");
  RETURN_IF_ERROR(CheckRequest(probe, limits));
  RETURN_IF_ERROR(
      pool->Run(probe, {.check_cancelled = absl::OkStatus, .on_phase = [](v1::Phase) {}}).status());
  return pool;
}

absl::StatusOr<JobResult> Pool::Run(const v1::CompileRequest& job, const JobHooks& hooks,
                                    std::optional<Fork::Deadline> deadline) {
  const auto attempt = [&]() -> absl::StatusOr<worker::JobEvent> {
    ASSIGN_OR_RETURN(const std::unique_ptr<Fork> fork,
                     TakeFork(deadline.value_or(NextDeadline()), hooks));
    fork->Assign(worker::Assignment::WHOLE, job);
    return fork->Receive();
  };
  ASSIGN_OR_RETURN(worker::JobEvent end, OnceMoreIfKilled(attempt));
  return ResultOf(std::move(end));
}

Fork::Deadline Pool::NextDeadline() const {
  return std::chrono::steady_clock::now() +
         std::chrono::duration<double>(capabilities_.limits().job_timeout_seconds());
}

absl::StatusOr<std::unique_ptr<Fork>> Pool::TakeFork(Fork::Deadline deadline,
                                                     const JobHooks& hooks) {
  auto process = spares_.Take(hooks.check_cancelled);
  if (absl::IsUnavailable(process.status())) return NoWorker(process.status().message());
  RETURN_IF_ERROR(process.status());
  return std::make_unique<Fork>(spares_, *std::move(process), capabilities_.limits(), deadline,
                                hooks);
}

absl::StatusOr<worker::JobEvent> Pool::OnceMoreIfKilled(
    const std::function<absl::StatusOr<worker::JobEvent>()>& attempt) {
  ASSIGN_OR_RETURN(worker::JobEvent end, attempt());
  if (!end.response().crash().killed()) return end;
  ++rerun_jobs_;
  // Whoever killed it may be killing the spares as well.
  std::this_thread::sleep_for(kPauseAfterKill);
  return attempt();
}

}  // namespace kiln
