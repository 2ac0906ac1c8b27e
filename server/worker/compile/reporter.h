// Puts what LLVM reports in one context into one reply.
#pragma once

#include "llvm/IR/LegacyPassManager.h"
#include "server/worker/compile/measure.h"
#include "server/worker/diagnostics/diagnostics.h"
#include "server/worker/diagnostics/remarks.h"
#include "server/worker/diagnostics/transcript.h"

namespace kiln {

class Reporter {
 public:
  // It must outlive the context's last report.
  Reporter(v1::CompileResponse& response, OutputBudget& budget, llvm::LLVMContext& context);

  // Takes the request's remarks and front end.
  absl::Status Configure(const v1::CompileRequest& job);

  Diagnostics& diagnostics() { return diagnostics_; }
  Remarks& remarks() { return remarks_; }
  Transcriber& transcriber() { return transcriber_; }

  // Runs a back end, and returns what it said of each function.
  FunctionMeter RunMetered(llvm::legacy::PassManager& back_end, llvm::Module& module);

 private:
  struct Handler;

  llvm::LLVMContext& context_;
  Diagnostics diagnostics_;
  Remarks remarks_;
  Transcriber transcriber_;
  // Set only while the back end runs: the optimiser builds many remarks once any is enabled.
  FunctionMeter* meter_ = nullptr;
};

}  // namespace kiln
