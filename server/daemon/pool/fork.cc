#include "server/daemon/pool/fork.h"

#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/job/outcome.h"

namespace kiln {
namespace {

// Room for the diagnostics of a job that was stopped at the output limit.
constexpr uint64_t kFrameSlackBytes = 8 << 20;

std::string DescribeEnd(int wait_status) {
  if (!WIFSIGNALED(wait_status))
    return absl::StrCat("its process exited with status ", WEXITSTATUS(wait_status));
  if (WTERMSIG(wait_status) != SIGKILL)
    return absl::StrCat("its process died of signal ", WTERMSIG(wait_status));
  return "its process was killed, perhaps because the machine is out of memory; lower kilnd's "
         "--workers";
}

}  // namespace

Fork::Fork(Spares& spares, std::unique_ptr<Process> process, const v1::Limits& limits,
           Deadline deadline, const JobHooks& hooks)
    : spares_(spares),
      process_(std::move(process)),
      limits_(limits),
      hooks_(hooks),
      until_deadline_([this, deadline] {
        timed_out_ = std::chrono::steady_clock::now() > deadline;
        return timed_out_ ? absl::DeadlineExceededError("") : hooks_.check_cancelled();
      }) {}

Fork::~Fork() { spares_.Retire(std::move(process_)); }

void Fork::Assign(worker::Assignment::Role role, const v1::CompileRequest& job) {
  // How many units share a frame depends on timing, so the output limit must not bound such a
  // frame.
  max_frame_bytes_ = role == worker::Assignment::WHOLE
                         ? limits_.max_output_bytes() + kFrameSlackBytes
                         : std::min<uint64_t>(limits_.job_memory_bytes(), INT_MAX);
  worker::Assignment assignment;
  assignment.set_role(role);
  Send(assignment);
  Send(job);
}

void Fork::Send(const google::protobuf::MessageLite& message) {
  if (sent_.ok()) sent_ = WriteFrame(process_->socket(), message, until_deadline_);
}

absl::StatusOr<worker::JobEvent> Fork::Receive() {
  absl::StatusOr<worker::JobEvent> event = ReadEvent();
  if (event.ok()) return event;

  const int wait_status = process_->Stop();
  worker::JobEvent end;
  if (timed_out_) {
    FailOverLimit(*end.mutable_response(), v1::CompileResponse::TIME, limits_, phase_);
    return end;
  }
  const bool garbled = absl::IsDataLoss(event.status());
  if (!garbled && !absl::IsUnavailable(event.status())) return event.status();
  v1::Crash crash;
  crash.set_message(garbled ? "its reply was garbled" : DescribeEnd(wait_status));
  // A fork reports a fault's signal that comes from outside. If it dies of one, the report crashed.
  const bool faulted =
      WIFSIGNALED(wait_status) && std::ranges::count(kFaultSignals, WTERMSIG(wait_status)) > 0;
  crash.set_killed(!garbled && !faulted);
  FailCrashed(*end.mutable_response(), crash, phase_);
  return end;
}

absl::StatusOr<worker::JobEvent> Fork::ReadEvent() {
  // If a send failed because the fork has gone, its last event says why.
  if (!absl::IsUnavailable(sent_)) RETURN_IF_ERROR(sent_);
  while (true) {
    worker::JobEvent event;
    RETURN_IF_ERROR(ReadFrame(process_->socket(), event, max_frame_bytes_, until_deadline_));
    if (!event.has_phase()) return event;
    // Phases only advance, so a fork cannot keep this loop from its time limit.
    if (event.phase() <= phase_ || !v1::Phase_IsValid(event.phase()))
      return absl::DataLossError("a phase is out of order");
    phase_ = event.phase();
    hooks_.on_phase(phase_);
  }
}

}  // namespace kiln
