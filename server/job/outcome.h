// Words the outcomes of jobs that did not compile, for the worker and the daemon alike.
#pragma once

#include <csignal>
#include <string>

#include "kiln/v1/service.pb.h"

namespace kiln {

// The signals by which a process's own faults end it.
inline constexpr int kFaultSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGXFSZ};

// The stack of a job. It is clang's, so that Kiln accepts the modules that clang does.
inline constexpr uint64_t kJobStackBytes = 8 << 20;

// Gives `response` an outcome other than COMPILED, with its error, and drops any outputs.
v1::Diagnostic& Fail(v1::CompileResponse& response, v1::CompileResponse::Outcome outcome,
                     const std::string& message);

// The same for a job that was stopped at a limit during `phase`.
void FailOverLimit(v1::CompileResponse& response, v1::CompileResponse::Limit limit,
                   const v1::Limits& limits, v1::Phase phase);

// Makes `response` say that the job crashed.
void FailCrashed(v1::CompileResponse& response, const v1::Crash& crash, v1::Phase phase);

}  // namespace kiln
