#include "server/worker/compile/trial.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "proto/common/text.h"
#include "server/worker/compile/emit.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

llvm::TargetMachine* Copy(const llvm::TargetMachine& machine) {
  llvm::TargetOptions options = machine.Options;
  options.StackUsageOutput.clear();
  options.MCOptions.SplitDwarfFile.clear();
  return machine.getTarget().createTargetMachine(
      machine.getTargetTriple(), machine.getTargetCPU(), machine.getTargetFeatureString(), options,
      machine.getRelocationModel(), machine.getCodeModel(), machine.getOptLevel());
}

}  // namespace

TrialBench::TrialBench(const v1::Pipeline& pipeline, const llvm::TargetMachine& like)
    : machine_(Copy(like)), setup_(pipeline, *machine_) {
  setup_.callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef, const llvm::Any& ir) {
    const llvm::Function* function = FunctionOf(ir);
    return function == nullptr || !function->hasOptNone();
  });
  late_passes_ =
      setup_.builder.buildModuleOptimizationPipeline(setup_.level, llvm::ThinOrFullLTOPhase::None);
}

Trial::Trial(TrialBench& bench, llvm::StringRef excerpt)
    : bench_(bench), options_(bench.machine().Options) {
  context_.setDiscardValueNames(true);
  auto module = llvm::parseBitcodeFile({excerpt, ""}, context_);
  if (!module) llvm::reportFatalInternalError(module.takeError());
  module_ = std::move(*module);
}

void Trial::Optimize() {
  bench_.late_passes_.run(*module_, bench_.setup_.module_analyses);
  bench_.setup_.Finish(*report_.mutable_statistics());
}

bool Trial::GenerateCode() {
  llvm::TargetMachine& machine = bench_.machine();
  llvm::raw_svector_ostream stream(object_);
  const auto back_end = CreateBackEnd(machine, llvm::CodeGenFileType::ObjectFile, stream, nullptr);
  if (!TargetInfo::Of(machine.getTargetTriple()).has_kernels()) {
    back_end->run(*module_);
    return reporter_.diagnostics().Check().ok();
  }
  const FunctionMeter meter = reporter_.RunMetered(*back_end, *module_);
  if (!reporter_.diagnostics().Check().ok()) return false;
  meter.Measure(object(), machine, *report_.mutable_statistics());
  for (const v1::FunctionStatistics& function : report_.statistics().functions())
    figures_[function.name()] = &function;
  return true;
}

const v1::FunctionStatistics* Trial::FiguresOf(llvm::StringRef function) const {
  return figures_.lookup(ToUtf8(llvm::GlobalValue::dropLLVMManglingEscape(function)));
}

}  // namespace kiln
