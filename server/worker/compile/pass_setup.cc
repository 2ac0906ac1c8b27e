#include "server/worker/compile/pass_setup.h"

#include "llvm/Target/TargetMachine.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

llvm::OptimizationLevel Level(v1::Pipeline::Level level) {
  switch (level) {
    case v1::Pipeline::O0:
      return llvm::OptimizationLevel::O0;
    case v1::Pipeline::O1:
      return llvm::OptimizationLevel::O1;
    case v1::Pipeline::O3:
      return llvm::OptimizationLevel::O3;
    case v1::Pipeline::OS:
      return llvm::OptimizationLevel::Os;
    case v1::Pipeline::OZ:
      return llvm::OptimizationLevel::Oz;
    default:
      return llvm::OptimizationLevel::O2;
  }
}

llvm::PipelineTuningOptions Tuning(const v1::Pipeline& pipeline,
                                   const llvm::TargetMachine& machine) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = pipeline.unroll_loops();
  // clang's -fno-unroll-loops also turns interleaving off.
  tuning.LoopInterleaving = pipeline.unroll_loops();
  tuning.LoopVectorization = pipeline.vectorize_loops();
  tuning.SLPVectorization = pipeline.vectorize_slp();
  tuning.MergeFunctions = pipeline.merge_functions();
  tuning.LoopInterchange = pipeline.interchange_loops();
  tuning.LoopFusion = pipeline.fuse_loops();
  tuning.DevirtualizeSpeculatively = pipeline.devirtualize_speculatively();
  // Only LLVM's own assembler knows the directive for it.
  tuning.CallGraphProfile = !machine.Options.DisableIntegratedAS;
  return tuning;
}

struct StepPass : llvm::PassInfoMixin<StepPass> {
  static llvm::StringRef name() { return "kiln-trials"; }
  static bool isRequired() { return true; }

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) const {
    return step(module) ? llvm::PreservedAnalyses::none() : llvm::PreservedAnalyses::all();
  }

  std::function<bool(llvm::Module&)> step;
};

}  // namespace

const llvm::Function* FunctionOf(const llvm::Any& ir) {
  if (const auto* function = llvm::any_cast<const llvm::Function*>(&ir)) return *function;
  const auto* loop = llvm::any_cast<const llvm::Loop*>(&ir);
  return loop != nullptr ? (*loop)->getHeader()->getParent() : nullptr;
}

absl::Status CheckDisabledPasses(const v1::Pipeline& pipeline) {
  const std::vector<passes::PassInfo> known = passes::ListPasses();
  for (const std::string& name : pipeline.disabled_passes()) {
    const auto pass = std::ranges::find(known, name, &passes::PassInfo::name);
    if (pass == known.end()) {
      return WrongRequest("'{0}' is not one of Kiln's transforms; `kiln targets` lists them", name);
    }
    if (!pass->optimising) {
      return WrongRequest("'{0}' cannot be disabled: the code that it handles needs it", name);
    }
  }
  return absl::OkStatus();
}

PassSetup::PassSetup(const v1::Pipeline& pipeline, llvm::TargetMachine& machine)
    : level(Level(pipeline.level())),
      library_info(machine.getTargetTriple(), machine.Options.VecLib),
      builder(&machine, Tuning(pipeline, machine), std::nullopt, &callbacks),
      options{
          .stock = pipeline.stock(),
          .disabled = {pipeline.disabled_passes().begin(), pipeline.disabled_passes().end()},
          .counters = &counters,
          .on_bad_pipeline = [this](const std::string& reason) { objection = reason; },
          .may_change = [this](const llvm::Function& f) { return !may_change || may_change(f); }} {
  function_analyses.registerPass([this] { return llvm::TargetLibraryAnalysis(library_info); });
  builder.registerModuleAnalyses(module_analyses);
  builder.registerCGSCCAnalyses(cgscc_analyses);
  builder.registerFunctionAnalyses(function_analyses);
  builder.registerLoopAnalyses(loop_analyses);
  builder.crossRegisterProxies(loop_analyses, function_analyses, cgscc_analyses, module_analyses);
  passes::RegisterPasses(builder, options);
}

void PassSetup::BeforeLatePasses(std::function<bool(llvm::Module&)> step) {
  builder.registerOptimizerEarlyEPCallback(
      [step = std::move(step)](llvm::ModulePassManager& passes, llvm::OptimizationLevel at,
                               llvm::ThinOrFullLTOPhase phase) {
        // These two have no late passes.
        if (at != llvm::OptimizationLevel::O0 && phase != llvm::ThinOrFullLTOPhase::ThinLTOPreLink)
          passes.addPass(StepPass{{}, step});
      });
}

void PassSetup::Finish(v1::Statistics& statistics) {
  statistics.mutable_counters()->insert(counters.begin(), counters.end());
  counters.clear();
  loop_analyses.clear();
  function_analyses.clear();
  cgscc_analyses.clear();
  module_analyses.clear();
}

}  // namespace kiln
