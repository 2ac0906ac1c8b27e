#include "server/compiler/pipeline.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"
#include "server/compiler/errors.h"
#include "server/passes/registry.h"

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

llvm::PipelineTuningOptions Tuning(const v1::Pipeline& pipeline) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = pipeline.unroll_loops();
  // clang's -fno-unroll-loops also turns interleaving off.
  tuning.LoopInterleaving = pipeline.unroll_loops();
  tuning.LoopVectorization = pipeline.vectorize_loops();
  tuning.SLPVectorization = pipeline.vectorize_slp();
  return tuning;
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

// Behind an interface because PassBuilder.h is too slow to compile for a header.
class PassBuilderOptimizer final : public Optimizer {
 public:
  PassBuilderOptimizer(const v1::Pipeline& pipeline, llvm::TargetMachine& machine,
                       llvm::LLVMContext& context)
      : debugger_(machine.Options.DebuggerTuning),
        library_info_(machine.getTargetTriple(), machine.Options.VecLib),
        instrumentation_(context, /*DebugLogging=*/false),
        builder_(&machine, Tuning(pipeline), std::nullopt, &callbacks_) {
    // Without this, optnone is not honoured.
    instrumentation_.registerCallbacks(callbacks_, &module_analyses_);
    function_analyses_.registerPass([this] { return llvm::TargetLibraryAnalysis(library_info_); });
    builder_.registerModuleAnalyses(module_analyses_);
    builder_.registerCGSCCAnalyses(cgscc_analyses_);
    builder_.registerFunctionAnalyses(function_analyses_);
    builder_.registerLoopAnalyses(loop_analyses_);
    builder_.crossRegisterProxies(loop_analyses_, function_analyses_, cgscc_analyses_,
                                  module_analyses_);
  }

  absl::Status Build(const v1::Pipeline& pipeline, const llvm::ModuleSummaryIndex* thin_lto_index) {
    const passes::Options options{
        .stock = pipeline.stock(),
        .disabled = {pipeline.disabled_passes().begin(), pipeline.disabled_passes().end()},
        .counters = &counters_,
        .on_bad_pipeline = [this](const std::string& reason) { objection_ = reason; }};
    passes::RegisterPasses(builder_, options);
    if (pipeline.passes().empty() && thin_lto_index != nullptr) {
      passes_ = builder_.buildThinLTODefaultPipeline(Level(pipeline.level()), thin_lto_index);
      passes::AddRequiredPasses(passes_, options);
      return absl::OkStatus();
    }
    if (pipeline.passes().empty()) {
      // clang tracks assignments, for better variable locations, unless the debugger is LLDB.
      if (pipeline.level() != v1::Pipeline::O0 && debugger_ != llvm::DebuggerKind::LLDB) {
        builder_.registerPipelineStartEPCallback(
            [](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
              passes.addPass(llvm::AssignmentTrackingPass());
            });
      }
      passes_ = builder_.buildPerModuleDefaultPipeline(Level(pipeline.level()));
      return absl::OkStatus();
    }
    if (llvm::Error error = builder_.parsePassPipeline(passes_, pipeline.passes())) {
      const std::string reason = llvm::toString(std::move(error));
      if (!objection_.empty()) return WrongRequest("bad pipeline: {0}", objection_);
      return WrongRequest("bad pipeline: {0}; `kiln targets --passes` lists the passes", reason);
    }
    passes::AddRequiredPasses(passes_, options);
    // LLVM tests its default pipelines, but not every order of passes.
    passes_.addPass(llvm::VerifierPass());
    return absl::OkStatus();
  }

  void Run(llvm::Module& module, v1::Statistics& statistics) override {
    passes_.run(module, module_analyses_);
    statistics.mutable_counters()->insert(counters_.begin(), counters_.end());
    // The back end changes the IR under these, and can use their memory.
    loop_analyses_.clear();
    function_analyses_.clear();
    cgscc_analyses_.clear();
    module_analyses_.clear();
  }

 private:
  llvm::DebuggerKind debugger_;
  llvm::TargetLibraryInfoImpl library_info_;
  llvm::LoopAnalysisManager loop_analyses_;
  llvm::FunctionAnalysisManager function_analyses_;
  llvm::CGSCCAnalysisManager cgscc_analyses_;
  llvm::ModuleAnalysisManager module_analyses_;
  llvm::PassInstrumentationCallbacks callbacks_;
  llvm::StandardInstrumentations instrumentation_;
  llvm::PassBuilder builder_;
  passes::Counters counters_;
  std::string objection_;  // Why one of Kiln's passes rejected the pipeline's text.
  llvm::ModulePassManager passes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Optimizer>> Optimizer::Create(
    const v1::Pipeline& pipeline, llvm::TargetMachine& machine, llvm::LLVMContext& context,
    const llvm::ModuleSummaryIndex* thin_lto_index) {
  RETURN_IF_ERROR(CheckDisabledPasses(pipeline));
  auto optimizer = std::make_unique<PassBuilderOptimizer>(pipeline, machine, context);
  RETURN_IF_ERROR(optimizer->Build(pipeline, thin_lto_index));
  return optimizer;
}

std::vector<std::string> LlvmPassNames() {
  std::string listing;
  llvm::raw_string_ostream stream(listing);
  llvm::PassBuilder().printPassNames(stream);

  // The listing is headings, each followed by indented names.
  std::vector<std::string> names;
  bool under_ir_passes = false;
  for (const llvm::StringRef line : llvm::split(listing, '\n')) {
    if (!line.starts_with(' ')) {
      under_ir_passes = line.contains("passes") && !line.starts_with("Machine");
    } else if (under_ir_passes) {
      names.push_back(line.trim().str());
    }
  }
  llvm::sort(names);
  names.erase(llvm::unique(names), names.end());
  return names;
}

}  // namespace kiln
