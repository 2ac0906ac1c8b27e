#include "server/job/outcome.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "proto/common/phase.h"
#include "proto/common/text.h"

namespace kiln {

v1::Diagnostic& Fail(v1::CompileResponse& response, v1::CompileResponse::Outcome outcome,
                     const std::string& message) {
  response.set_outcome(outcome);
  response.clear_outputs();
  response.clear_transcript();
  v1::Diagnostic& error = *response.add_diagnostics();
  error.set_severity(v1::Diagnostic::ERROR);
  error.set_message(ToUtf8(message));
  return error;
}

void FailOverLimit(v1::CompileResponse& response, v1::CompileResponse::Limit limit,
                   const v1::Limits& limits, v1::Phase phase) {
  const auto fail = [&](const char* name, const std::string& size, const char* remedy) {
    Fail(response, v1::CompileResponse::OVER_LIMIT,
         absl::StrCat("the job passed the ", name, " limit of ", size, " while ", Activity(phase),
                      "; ", remedy));
  };
  response.set_exceeded_limit(limit);
  switch (limit) {
    case v1::CompileResponse::TIME:
      return fail("time", absl::FormatDuration(absl::Seconds(limits.job_timeout_seconds())),
                  "simplify the module, or raise kilnd's --job-timeout");
    case v1::CompileResponse::MEMORY:
      return fail("memory", FormatBytes(limits.job_memory_bytes()),
                  "simplify the module, or raise kilnd's --job-memory");
    case v1::CompileResponse::OUTPUT:
      return fail("output", FormatBytes(limits.max_output_bytes()),
                  "look for a huge initialiser, ask for fewer remarks, or raise kilnd's "
                  "--max-output");
    default:
      return fail("stack", FormatBytes(kJobStackBytes),
                  "look for a type, constant or metadata that is nested thousands deep");
  }
}

void FailCrashed(v1::CompileResponse& response, const v1::Crash& crash, v1::Phase phase) {
  std::string message = absl::StrCat("the compiler crashed while ", Activity(phase));
  if (!crash.pass().empty()) absl::StrAppend(&message, ", in pass '", crash.pass(), "'");
  absl::StrAppend(&message, ": ", crash.message());
  Fail(response, v1::CompileResponse::CRASHED, message).set_function(crash.function());
  *response.mutable_crash() = crash;
  // By far the commonest crash, and seldom a bug in LLVM.
  if (crash.message().starts_with("Cannot select")) {
    v1::Diagnostic& note = *response.add_diagnostics();
    note.set_severity(v1::Diagnostic::NOTE);
    note.set_message(
        "the target has no instruction for this operation; choose a CPU or features that have one, "
        "or call a library function in its place");
  }
}

}  // namespace kiln
