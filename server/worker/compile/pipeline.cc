#include "server/worker/compile/pipeline.h"

#include "llvm/Bitcode/BitcodeWriterPass.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/ThinLTOBitcodeWriter.h"
#include "server/worker/compile/bound_advice.h"
#include "server/worker/compile/lean.h"
#include "server/worker/compile/pass_setup.h"
#include "server/worker/compile/referee.h"
#include "server/worker/compile/steering.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

// Behind an interface because PassBuilder.h is too slow to compile for a header.
class PassBuilderOptimizer final : public Optimizer {
 public:
  PassBuilderOptimizer(const v1::Pipeline& pipeline, bool is_lean, llvm::TargetMachine& machine,
                       llvm::LLVMContext& context, Steering* steering)
      : debugger_(machine.Options.DebuggerTuning),
        lto_(pipeline.lto()),
        split_lto_unit_(pipeline.split_lto_unit()),
        is_lean_(is_lean),
        instrumentation_(context, /*DebugLogging=*/false),
        setup_(pipeline, machine) {
    // The standard instrumentation is what makes passes honour optnone.
    instrumentation_.registerCallbacks(setup_.callbacks, &setup_.module_analyses);
    if (steering != nullptr) steering->SetUp(setup_);
    if (is_lean) {
      setup_.BeforeLatePasses([this](llvm::Module& module) {
        unseen_ = FindUnseen(module);
        return false;
      });
    }
    AddReferee(setup_, pipeline, machine, [this, steering](const llvm::Function& function) {
      return (unseen_.contains(&function) && function.use_empty()) ||
             (steering != nullptr && steering->HasSettled(function));
    });
    advice_ = std::make_unique<BoundAdvice>(setup_, pipeline, machine);
  }

  absl::Status Build(const v1::Pipeline& pipeline, const llvm::ModuleSummaryIndex* thin_lto_index) {
    if (pipeline.passes().empty() && thin_lto_index != nullptr) {
      passes_ = setup_.builder.buildThinLTODefaultPipeline(setup_.level, thin_lto_index);
      passes::AddRequiredPasses(passes_, setup_.options);
      return absl::OkStatus();
    }
    if (lto_ != v1::Pipeline::NO_LTO) {
      passes_ = lto_ == v1::Pipeline::THIN_LTO
                    ? setup_.builder.buildThinLTOPreLinkDefaultPipeline(setup_.level)
                    : setup_.builder.buildLTOPreLinkDefaultPipeline(setup_.level);
      return absl::OkStatus();
    }
    if (pipeline.passes().empty()) {
      // clang tracks assignments, for better variable locations, unless the debugger is LLDB.
      if (pipeline.level() != v1::Pipeline::O0 && debugger_ != llvm::DebuggerKind::LLDB) {
        setup_.builder.registerPipelineStartEPCallback(
            [](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
              passes.addPass(llvm::AssignmentTrackingPass());
            });
      }
      passes_ = setup_.builder.buildPerModuleDefaultPipeline(setup_.level);
      return absl::OkStatus();
    }
    if (llvm::Error error = setup_.builder.parsePassPipeline(passes_, pipeline.passes())) {
      const std::string reason = llvm::toString(std::move(error));
      if (!setup_.objection.empty()) return WrongRequest("bad pipeline: {0}", setup_.objection);
      return WrongRequest("bad pipeline: {0}; `kiln targets --passes` lists the passes", reason);
    }
    passes::AddRequiredPasses(passes_, setup_.options);
    // LLVM tests its default pipelines, but not every order of passes.
    passes_.addPass(llvm::VerifierPass());
    return absl::OkStatus();
  }

  void Run(llvm::Module& module, v1::Statistics& statistics) override {
    // These come before the flags that passes add.
    const auto add_flag = [&](llvm::StringRef name, bool value) {
      if (module.getModuleFlag(name) == nullptr)
        module.addModuleFlag(llvm::Module::Error, name, uint32_t{value});
    };
    if (lto_ == v1::Pipeline::FULL_LTO) add_flag("ThinLTO", false);
    if (lto_ != v1::Pipeline::NO_LTO)
      add_flag("EnableSplitLTOUnit", lto_ == v1::Pipeline::FULL_LTO || split_lto_unit_);
    passes_.run(module, setup_.module_analyses);
    setup_.Finish(statistics);
    if (is_lean_) DropUnseen(module);
  }

  BoundAdvice& advice() override { return *advice_; }

  void WriteBitcode(llvm::Module& module, bool use_list_order, llvm::raw_ostream& out) override {
    if (lto_ == v1::Pipeline::THIN_LTO) {
      llvm::ThinLTOBitcodeWriterPass(out, nullptr).run(module, setup_.module_analyses);
    } else {
      llvm::BitcodeWriterPass(out, use_list_order, lto_ == v1::Pipeline::FULL_LTO)
          .run(module, setup_.module_analyses);
    }
  }

 private:
  llvm::DebuggerKind debugger_;
  v1::Pipeline::Lto lto_;
  bool split_lto_unit_;
  bool is_lean_;
  llvm::DenseSet<const llvm::GlobalObject*> unseen_;
  llvm::StandardInstrumentations instrumentation_;
  PassSetup setup_;
  std::unique_ptr<BoundAdvice> advice_;
  llvm::ModulePassManager passes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Optimizer>> Optimizer::Create(
    const v1::CompileRequest& job, llvm::TargetMachine& machine, llvm::LLVMContext& context,
    const llvm::ModuleSummaryIndex* thin_lto_index, Steering* steering) {
  const v1::Pipeline& pipeline = steering != nullptr ? steering->pipeline() : job.pipeline();
  RETURN_IF_ERROR(CheckDisabledPasses(pipeline));
  auto optimizer =
      std::make_unique<PassBuilderOptimizer>(pipeline, IsLean(job), machine, context, steering);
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
