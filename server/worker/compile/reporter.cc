#include "server/worker/compile/reporter.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"

namespace kiln {

// Sends what LLVM reports to those who want it, and tells LLVM which remarks to build.
struct Reporter::Handler final : llvm::DiagnosticHandler {
  Handler(Diagnostics& all_diagnostics, Remarks& all_remarks)
      : diagnostics(all_diagnostics), remarks(all_remarks) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    const auto* remark = dyn_cast<llvm::DiagnosticInfoOptimizationBase>(&info);
    if (remark != nullptr && info.getSeverity() == llvm::DS_Remark) {
      if (meter != nullptr) meter->Observe(*remark);
      remarks.Add(*remark);
    } else {
      diagnostics.Add(info);
    }
    return true;
  }
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override {
    return remarks.Wants(v1::Remark::PASSED, pass);
  }
  bool isMissedOptRemarkEnabled(llvm::StringRef pass) const override {
    return remarks.Wants(v1::Remark::MISSED, pass);
  }
  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return FunctionMeter::NeedsAnalysis(pass) || remarks.Wants(v1::Remark::ANALYSIS, pass);
  }
  bool isAnyRemarkEnabled() const override { return meter != nullptr || remarks.WantsAny(); }

  Diagnostics& diagnostics;
  Remarks& remarks;
  // Set only while the back end runs: the optimiser builds many remarks once any is enabled.
  FunctionMeter* meter = nullptr;
};

Reporter::Reporter(v1::CompileResponse& response, OutputBudget& budget, llvm::LLVMContext& context)
    : diagnostics_(response), remarks_(response, budget) {
  auto handler = std::make_unique<Handler>(diagnostics_, remarks_);
  handler_ = handler.get();
  context.setDiagnosticHandler(std::move(handler));
}

FunctionMeter Reporter::RunMetered(llvm::legacy::PassManager& back_end, llvm::Module& module) {
  FunctionMeter meter;
  handler_->meter = &meter;
  back_end.run(module);
  handler_->meter = nullptr;
  return meter;
}

}  // namespace kiln
