// Runs one -cc1 job in this process, with something else in the place of clang's back end.
//
// LLVM's options and clang's leftovers stay in the process, so it can run only one.
#pragma once

#include <functional>

#include "clang/Frontend/CompilerInstance.h"
#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

class Runner;

struct Cc1Options {
  // Gets the finished module, while clang's handler and positions are still there, and the stream
  // for its output. If it returns false, having changed neither, clang's own back end runs.
  std::function<bool(llvm::Module&, llvm::raw_pwrite_stream&)> back_end;
  // Called before the job's outputs and dependency file are put in place.
  std::function<void()> before_outputs = {};
  // Takes the messages, in place of standard error. The job then opens no output.
  clang::DiagnosticConsumer* consumer = nullptr;
  // If this process is one.
  Runner* runner = nullptr;
};

// Whether it succeeded.
bool RunCc1(Job& job, const Cc1Options& options);

}  // namespace kiln::frontend
