#include "server/service/job_log.h"

#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/common/text.h"
#include "server/job/job.h"

namespace kiln {
namespace {

// A user's text can neither end the line nor forge a field.
std::string Quoted(const std::string& text) {
  constexpr size_t kMaxBytes = 300;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(Abbreviate(text, kMaxBytes)), "\"");
}

std::string Details(const v1::CompileResponse& response) {
  uint64_t output_bytes = 0;
  for (const v1::Output& output : response.outputs()) output_bytes += output.data().size();
  const v1::Statistics& statistics = response.statistics();
  std::string details =
      absl::StrFormat("cache=%s queue_ms=%.1f target=%s cpu=%s out_bytes=%d peak_mib=%d",
                      response.cache_hit() ? "hit" : "miss",
                      response.cache_hit() ? 0 : statistics.phases(0).seconds() * 1e3,
                      Quoted(response.target().triple()), Quoted(response.target().cpu()),
                      output_bytes, statistics.peak_memory_bytes() >> 20);
  for (const v1::Diagnostic& diagnostic : response.diagnostics()) {
    if (diagnostic.severity() == v1::Diagnostic::ERROR)
      return details + " error=" + Quoted(diagnostic.message());
  }
  return details;
}

}  // namespace

void JobLog::Record(const v1::CompileRequest& request,
                    const absl::StatusOr<v1::CompileResponse>& result,
                    std::chrono::duration<double> elapsed) {
  const std::string outcome =
      absl::AsciiStrToLower(result.ok() ? v1::CompileResponse::Outcome_Name(result->outcome())
                                        : absl::StatusCodeToString(result.status().code()));
  uint64_t number = 0;
  {
    const std::scoped_lock lock(mutex_);
    number = ++total_;
    ++counts_[outcome];
  }
  spdlog::info(
      "job={} outcome={} module={} in_bytes={} total_ms={:.1f} {}", number, outcome,
      Quoted(ModuleName(request)), InputBytes(request), elapsed.count() * 1e3,
      result.ok() ? Details(*result) : "error=" + Quoted(std::string(result.status().message())));
}

std::map<std::string, uint64_t> JobLog::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

}  // namespace kiln
