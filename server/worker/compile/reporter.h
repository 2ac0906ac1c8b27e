// Puts what LLVM reports in one context into one reply.
#pragma once

#include "llvm/IR/LegacyPassManager.h"
#include "server/worker/compile/measure.h"
#include "server/worker/diagnostics/diagnostics.h"
#include "server/worker/diagnostics/remarks.h"

namespace kiln {

class Reporter {
 public:
  // It must outlive the context's last report.
  Reporter(v1::CompileResponse& response, OutputBudget& budget, llvm::LLVMContext& context);

  Diagnostics& diagnostics() { return diagnostics_; }
  Remarks& remarks() { return remarks_; }

  // Runs a back end, and returns what it said of each function.
  FunctionMeter RunMetered(llvm::legacy::PassManager& back_end, llvm::Module& module);

 private:
  struct Handler;

  Diagnostics diagnostics_;
  Remarks remarks_;
  Handler* handler_;
};

}  // namespace kiln
