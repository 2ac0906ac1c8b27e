// Catches the ways in which LLVM ends a process, so that a job can still say what happened.
//
// The handlers run in a process that may be corrupt, and are not async-signal-safe. That is a fair
// bet: if one dies too the daemon reports the signal, and if one hangs, the time limit.
#pragma once

#include <functional>

#include "kiln/v1/response.pb.h"

namespace kiln {

// None of these may return.
struct CrashHandlers {
  std::function<void(const v1::Crash&)> on_crash;
  // LLVM gave up on the input, and says that this is no bug of its own.
  std::function<void(const v1::Crash&)> on_refusal;
  std::function<void(v1::CompileResponse::Limit)> on_limit;
};

// For the parent: in a fork, these signals then wait for CatchFatalErrors.
void DeferFaultSignals();

// Call it once, near the top of the stack.
void CatchFatalErrors(CrashHandlers on_failure);

}  // namespace kiln
