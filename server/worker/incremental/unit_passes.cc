#include "server/worker/incremental/unit_passes.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/ElimAvailExtern.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "proto/common/status.h"
#include "server/worker/compile/bound_advice.h"
#include "server/worker/compile/pass_setup.h"
#include "server/worker/compile/referee.h"
#include "server/worker/incremental/unit_module.h"
#include "server/worker/targets/target_info.h"

namespace kiln::incremental {
namespace {

// The function passes with which the default pipeline prepares for inlining. Its module passes at
// that point need the whole module, and module_facts.cc stands in for them.
constexpr char kPreparation[] =
    "function(ee-instrument,lower-expect,simplifycfg,sroa<modify-cfg>,early-cse,{0}mem2reg,"
    "instcombine<no-verify-fixpoint>,simplifycfg<switch-range-to-icmp>),always-inline";

bool IsImport(const llvm::Function& function) {
  return function.hasAvailableExternallyLinkage() || function.hasLocalLinkage();
}

struct ForgetOtherUsersPass : llvm::PassInfoMixin<ForgetOtherUsersPass> {
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager&) {
    UnitModule::ForgetOtherUsers(module);
    return llvm::PreservedAnalyses::allInSet<llvm::AllAnalysesOn<llvm::Function>>();
  }
};

}  // namespace

struct UnitPasses::Pipelines {
  llvm::ModulePassManager preparation, finish;
  std::optional<BoundAdvice> advice;
};

UnitPasses::UnitPasses(const v1::Pipeline& pipeline, llvm::TargetMachine& machine)
    : setup_(std::make_unique<PassSetup>(pipeline, machine)),
      pipelines_(std::make_unique<Pipelines>()) {
  setup_->callbacks.registerShouldRunOptionalPassCallback([this](llvm::StringRef pass,
                                                                 const llvm::Any& ir) {
    if (const llvm::Function* function = FunctionOf(ir))
      return !function->hasOptNone() && !(is_inlining_ && IsImport(*function));
    if (const auto* cycle = llvm::any_cast<const llvm::LazyCallGraph::SCC*>(&ir)) {
      return !is_inlining_ ||
             !llvm::all_of(**cycle, [](const auto& node) { return IsImport(node.getFunction()); });
    }
    // Late passes and the back end still fold loads from imported constants.
    return pass != llvm::EliminateAvailableExternallyPass::name();
  });
  llvm::PassBuilder& builder = setup_->builder;
  if (TargetInfo::Of(machine.getTargetTriple()).facts.cut_strategy == CutStrategy::kCopyCallees) {
    builder.registerOptimizerEarlyEPCallback([](llvm::ModulePassManager& passes, auto...) {
      passes.addPass(ForgetOtherUsersPass());
      passes.addPass(llvm::GlobalDCEPass());
    });
    AddReferee(*setup_, pipeline, machine, nullptr);
    pipelines_->advice.emplace(*setup_, pipeline, machine);
    return;
  }
  builder.invokePipelineStartEPCallbacks(pipelines_->preparation, setup_->level);
  llvm::cantFail(builder.parsePassPipeline(
      pipelines_->preparation,
      llvm::formatv(kPreparation, pipeline.level() == v1::Pipeline::O3 ? "callsite-splitting," : "")
          .str()));
  pipelines_->finish =
      builder.buildModuleOptimizationPipeline(setup_->level, llvm::ThinOrFullLTOPhase::None);
}

UnitPasses::~UnitPasses() = default;

absl::StatusOr<std::unique_ptr<UnitPasses>> UnitPasses::Create(const v1::Pipeline& pipeline,
                                                               llvm::TargetMachine& machine) {
  RETURN_IF_ERROR(CheckDisabledPasses(pipeline));
  return std::unique_ptr<UnitPasses>(new UnitPasses(pipeline, machine));
}

void UnitPasses::Simplify(llvm::Module& module, llvm::function_ref<void()> import,
                          v1::Statistics& statistics) {
  pipelines_->preparation.run(module, setup_->module_analyses);
  import();
  // This marker makes the pass manager skip an import as a whole, and not pass by pass.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && IsImport(function))
      setup_->function_analyses.getResult<llvm::ShouldNotRunFunctionPassesAnalysis>(function);
  }
  const llvm::SaveAndRestore inlining(is_inlining_, true);
  // LLVM's inliner pipeline can run only once, so each unit builds its own.
  setup_->builder.buildInlinerPipeline(setup_->level, llvm::ThinOrFullLTOPhase::None)
      .run(module, setup_->module_analyses);
  setup_->Finish(statistics);
}

void UnitPasses::Finish(llvm::Module& module, v1::Statistics& statistics) {
  pipelines_->finish.run(module, setup_->module_analyses);
  setup_->Finish(statistics);
}

void UnitPasses::Compile(llvm::Module& module, v1::Statistics& statistics) {
  setup_->builder.buildPerModuleDefaultPipeline(setup_->level).run(module, setup_->module_analyses);
  setup_->Finish(statistics);
}

void UnitPasses::Advise(llvm::Module& module, const v1::Statistics& statistics) {
  if (pipelines_->advice) pipelines_->advice->Give(module, statistics);
}

}  // namespace kiln::incremental
