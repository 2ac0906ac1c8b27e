#include "server/worker/compile/reporter.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "proto/common/status.h"
#include "server/worker/targets/target_info.h"

namespace kiln {

// Sends what LLVM reports to those who want it, and tells LLVM which remarks to build.
struct Reporter::Handler final : llvm::DiagnosticHandler {
  explicit Handler(Reporter& reporter) : owner(reporter) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    const auto* remark = dyn_cast<llvm::DiagnosticInfoOptimizationBase>(&info);
    if (remark != nullptr && info.getSeverity() == llvm::DS_Remark) {
      if (owner.meter_ != nullptr) owner.meter_->Observe(*remark);
      owner.remarks_.Add(*remark);
    } else {
      owner.diagnostics_.Add(info);
    }
    owner.transcriber_.Add(
        info, remark != nullptr && FunctionMeter::IsOnlyOnRequest(remark->getPassName()));
    return true;
  }
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override {
    return Wants(v1::Remark::PASSED, pass);
  }
  bool isMissedOptRemarkEnabled(llvm::StringRef pass) const override {
    return Wants(v1::Remark::MISSED, pass);
  }
  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return (owner.meter_ != nullptr && owner.meter_->NeedsAnalysis(pass)) ||
           Wants(v1::Remark::ANALYSIS, pass);
  }
  bool isAnyRemarkEnabled() const override {
    return owner.meter_ != nullptr || owner.remarks_.filter().WantsAny() ||
           owner.transcriber_.filter().WantsAny();
  }

  bool Wants(v1::Remark::Kind kind, llvm::StringRef pass) const {
    return owner.remarks_.filter().Wants(kind, pass) ||
           owner.transcriber_.filter().Wants(kind, pass);
  }

  Reporter& owner;
};

Reporter::Reporter(v1::CompileResponse& response, OutputBudget& budget, llvm::LLVMContext& context)
    : context_(context),
      diagnostics_(response),
      remarks_(response, budget),
      transcriber_(response, budget) {
  context.setDiagnosticHandler(std::make_unique<Handler>(*this));
}

absl::Status Reporter::Configure(const v1::CompileRequest& job) {
  RETURN_IF_ERROR(remarks_.Configure(job.remarks()));
  return job.has_front_end() ? transcriber_.Start(job.front_end(), context_) : absl::OkStatus();
}

FunctionMeter Reporter::RunMetered(llvm::legacy::PassManager& back_end, llvm::Module& module) {
  FunctionMeter meter(TargetInfo::Of(module.getTargetTriple()).has_kernels());
  meter_ = &meter;
  back_end.run(module);
  meter_ = nullptr;
  return meter;
}

}  // namespace kiln
