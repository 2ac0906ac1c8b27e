#include "server/worker/compile/bound_advice.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "proto/common/text.h"
#include "server/worker/compile/excerpt.h"
#include "server/worker/compile/trial.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

constexpr char kPassName[] = "kiln-workgroup-bound";

void Advise(const llvm::Function& kernel, const v1::FunctionStatistics& was, uint32_t bound,
            uint32_t occupancy) {
  using Value = llvm::DiagnosticInfoOptimizationBase::Argument;
  llvm::OptimizationRemarkAnalysis remark(kPassName, "SmallerBound", &kernel);
  remark << "for " << Value("Kernel", llvm::demangle(kernel.getName()))
         << ", a work-group bound of " << Value("Bound", bound) << ", in place of "
         << Value("OldBound", was.max_workgroup_size()) << ", would remove all "
         << Value("ScratchBytes", was.scratch_bytes())
         << " bytes of scratch; occupancy would go from " << Value("OldOccupancy", was.occupancy())
         << " to " << Value("Occupancy", occupancy)
         << ". No launch may then have a larger work group";
  kernel.getContext().diagnose(remark);
}

}  // namespace

BoundAdvice::BoundAdvice(PassSetup& setup, const v1::Pipeline& pipeline,
                         const llvm::TargetMachine& machine)
    : pipeline_(pipeline), machine_(machine) {
  if (pipeline.stock() || !TargetInfo::Of(machine.getTargetTriple()).has_kernels()) return;
  setup.BeforeLatePasses([this](llvm::Module& module) {
    Remember(module);
    return false;
  });
}

// Which kernels have scratch is known only once the back end has changed their IR.
void BoundAdvice::Remember(const llvm::Module& module) {
  kernels_.clear();
  if (!module.getContext().getDiagHandlerPtr()->isAnalysisRemarkEnabled(kPassName)) return;
  for (const llvm::Function& kernel : module) {
    if (kernel.isDeclaration() || !kernel.hasKernelCallingConv()) continue;
    std::vector<uint32_t> bounds = TargetInfo::Of(module.getTargetTriple()).SmallerBounds(kernel);
    if (!bounds.empty())
      kernels_.push_back(
          {kernel.getName().str(), std::move(bounds), Excerpt(module, WithCallees(kernel))});
  }
}

void BoundAdvice::Give(llvm::Module& module, const v1::Statistics& statistics) {
  llvm::StringMap<const v1::FunctionStatistics*> with_scratch;
  for (const v1::FunctionStatistics& function : statistics.functions()) {
    if (function.scratch_bytes() > 0 && !function.dynamic_stack())
      with_scratch[function.name()] = &function;
  }
  std::optional<TrialBench> bench;
  for (const Kernel& kernel : std::exchange(kernels_, {})) {
    const v1::FunctionStatistics* was = with_scratch.lookup(ToUtf8(kernel.name));
    const llvm::Function* function = module.getFunction(kernel.name);
    if (was == nullptr || function == nullptr) continue;
    if (!bench) bench.emplace(pipeline_, machine_);
    const auto occupancy_without_scratch = [&](uint32_t bound) -> std::optional<uint32_t> {
      Trial trial(*bench, kernel.excerpt);
      TargetInfo::Of(module.getTargetTriple()).SetBound(trial.subject(), bound);
      trial.Optimize();
      const v1::FunctionStatistics* now =
          trial.GenerateCode() ? trial.FiguresOf(kernel.name) : nullptr;
      if (now == nullptr || now->scratch_bytes() > 0) return std::nullopt;
      return now->occupancy();
    };
    // Most scratch has another cause, which the smallest bound shows at once.
    if (!occupancy_without_scratch(kernel.bounds.back())) continue;
    for (const uint32_t bound : kernel.bounds) {
      const std::optional<uint32_t> occupancy = occupancy_without_scratch(bound);
      if (!occupancy) continue;
      Advise(*function, *was, bound, *occupancy);
      break;
    }
  }
}

}  // namespace kiln
