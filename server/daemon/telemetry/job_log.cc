#include "server/daemon/telemetry/job_log.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "server/daemon/telemetry/log.h"
#include "server/job/job.h"

namespace kiln {
namespace {

// A hit replays the phases of the compile that it came from.
double SecondsInQueue(const v1::CompileResponse& response) {
  const auto& phases = response.statistics().phases();
  const auto queue = std::ranges::find(phases, v1::QUEUE, &v1::Statistics::PhaseTime::phase);
  return response.cache_hit() || queue == phases.end() ? 0 : queue->seconds();
}

void AddDetails(LogRecord& record, const v1::CompileResponse& response) {
  uint64_t output_bytes = 0;
  for (const v1::Output& output : response.outputs()) output_bytes += output.data().size();
  record.Word("cache", response.cache_hit() ? "hit" : "miss")
      .Milliseconds("queue_ms", SecondsInQueue(response))
      .Text("target", response.target().triple())
      .Text("cpu", response.target().cpu())
      .Count("out_bytes", output_bytes)
      .Count("peak_mib", response.statistics().peak_memory_bytes() >> 20);
  if (const std::string& reason = response.incremental().whole_reason(); !reason.empty())
    record.Text("whole", reason);
  if (const std::string& reason = response.search().idle_reason(); !reason.empty())
    record.Text("idle_search", reason);
  const auto error =
      std::ranges::find(response.diagnostics(), v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
  if (error != response.diagnostics().end()) record.Text("error", error->message());
}

LogRecord& AddOrigin(LogRecord& record, const Origin& origin) {
  record.Word("request_id", origin.request_id).Text("caller", origin.caller.front());
  if (!origin.user.empty() && origin.user != origin.caller.front())
    record.Text("user", origin.user);
  return record;
}

}  // namespace

void JobLog::Record(const Origin& origin, const v1::CompileRequest& request,
                    const absl::StatusOr<v1::CompileResponse>& result,
                    std::chrono::duration<double> elapsed) {
  const std::string outcome =
      absl::AsciiStrToLower(result.ok() ? v1::CompileResponse::Outcome_Name(result->outcome())
                                        : absl::StatusCodeToString(result.status().code()));
  const bool interactive = request.priority() == v1::CompileRequest::INTERACTIVE;
  uint64_t number = 0;
  {
    const MutexLock lock(mutex_);
    number = ++total_;
    ++counts_[outcome];
  }
  metrics_.CountRequest(outcome);

  LogRecord record("job");
  record.Count("job", number)
      .Word("outcome", outcome)
      .Text("module", ModuleName(request))
      .Count("in_bytes", InputBytes(request))
      .Milliseconds("total_ms", elapsed.count());
  if (result.ok()) {
    AddDetails(record, *result);
    metrics_.CountWhole(result->incremental().whole_reason());
    metrics_.TimeRequest(result->cache_hit(), elapsed);
    if (!result->cache_hit()) metrics_.TimeWait(interactive, SecondsInQueue(*result));
  } else {
    record.Text("error", std::string(result.status().message()));
    metrics_.CountRefusal(result.status());
  }
  AddOrigin(record, origin).Word("priority", interactive ? "interactive" : "batch").Write();
}

void JobLog::RecordAccess(const Origin& origin, const char* call, const absl::Status& access) {
  metrics_.CountRefusal(access);
  LogRecord record("access");
  record.Word("call", call)
      .Word("access", access.ok() ? "granted"
                                  : absl::AsciiStrToLower(absl::StatusCodeToString(access.code())));
  AddOrigin(record, origin).Write();
}

std::map<std::string, uint64_t> JobLog::counts() const {
  const MutexLock lock(mutex_);
  return counts_;
}

}  // namespace kiln
