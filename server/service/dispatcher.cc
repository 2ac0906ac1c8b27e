#include "server/service/dispatcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "server/job/job.h"
#include "server/pool/refusal.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kResponseFormatVersion = 1;

void PrependQueueTime(v1::CompileResponse& response, std::chrono::duration<double> waited) {
  auto& phases = *response.mutable_statistics()->mutable_phases();
  v1::Statistics::PhaseTime& queue = *phases.Add();
  queue.set_phase(v1::QUEUE);
  queue.set_seconds(waited.count());
  std::rotate(phases.pointer_begin(), phases.pointer_end() - 1, phases.pointer_end());
}

}  // namespace

absl::StatusOr<v1::CompileResponse> Dispatcher::Compile(v1::CompileRequest request,
                                                        const Uploader& upload,
                                                        const Caller& caller) {
  const Clock::time_point start = Clock::now();
  absl::StatusOr<v1::CompileResponse> result = RunStages(request, upload, caller);
  log_.Record(request, result, Clock::now() - start);
  return result;
}

absl::StatusOr<v1::CompileResponse> Dispatcher::RunStages(v1::CompileRequest& request,
                                                          const Uploader& upload,
                                                          const Caller& caller) {
  // First, since the server that the caller wants may know fields that this one does not.
  RETURN_IF_ERROR(CheckIdentity(request));
  RETURN_IF_ERROR(CheckRequest(request, capabilities().limits()));
  ASSIGN_OR_RETURN(const auto ticket, queue_.Admit(InputBytes(request)));
  RETURN_IF_ERROR(upload(MissingInputs(request), request));
  RETURN_IF_ERROR(SealJob(request));

  const Clock::time_point queued = Clock::now();
  caller.on_phase(v1::QUEUE);
  RETURN_IF_ERROR(ticket->AwaitTurn(caller.patience));
  const Clock::duration waited = Clock::now() - queued;
  ASSIGN_OR_RETURN(v1::CompileResponse response, pool_.Run(request, caller));

  PrependQueueTime(response, waited);
  response.set_format_version(kResponseFormatVersion);
  response.set_module_name(ModuleName(request));
  response.set_compiler_identity(capabilities().compiler_identity());
  return response;
}

absl::Status Dispatcher::CheckIdentity(const v1::CompileRequest& request) const {
  const std::string& required = request.required_compiler_identity();
  if (required.empty() || required == capabilities().compiler_identity()) return absl::OkStatus();
  return Refusal(absl::StatusCode::kAborted, wire::kCompilerIdentity,
                 absl::StrCat("this server's compiler is ", capabilities().compiler_identity(),
                              ", but the request requires ", required,
                              "; try again once the upgrade is over, or require this one"));
}

}  // namespace kiln
