#include "server/worker/search/editor.h"

#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "server/worker/targets/target_info.h"

namespace kiln::search {
namespace {

// These bound what is added to a kernel into which everything is inlined, and end a recursion.
constexpr unsigned kMaxInlinedInstructions = 20'000;
constexpr int kMaxInliningDepth = 8;

const SearchSpace& SpaceOf(const llvm::TargetMachine& machine) {
  return TargetInfo::Of(machine.getTargetTriple()).facts.search;
}

// A setting may name one of Kiln's transforms, though the default pipeline has none.
v1::Pipeline WithTransforms(v1::Pipeline pipeline) {
  pipeline.set_stock(false);
  return pipeline;
}

bool ForbidsOutlining(llvm::StringRef option) {
  return option.ltrim('-') == "enable-machine-outliner=never";
}

}  // namespace

v1::Pipeline PipelineFor(const SearchSpace& space, v1::Pipeline requested) {
  if (space.goal == SearchSpace::kSmallestCode) requested.set_level(v1::Pipeline::OZ);
  return requested;
}

Editor::Editor(const v1::CompileRequest& job, llvm::TargetMachine& machine,
               Switchboard& switchboard)
    : switchboard_(switchboard),
      opening_{&SpaceOf(machine).opening},
      machine_features_(machine.getTargetFeatureString()),
      may_outline_(llvm::none_of(job.codegen().llvm_options(), ForbidsOutlining)),
      setup_(WithTransforms(PipelineFor(SpaceOf(machine), job.pipeline())), machine),
      simplification_(setup_.builder.buildFunctionSimplificationPipeline(
          setup_.level, llvm::ThinOrFullLTOPhase::None)) {
  switchboard.Watch(setup_);
}

bool Editor::StandsAlone(const llvm::Function& function) const {
  return !may_outline_ || function.hasSection() || function.hasFnAttribute("nooutline");
}

bool Editor::Suits(const SearchSetting& setting, const llvm::Function& function) {
  return !(setting.shares_code && StandsAlone(function)) && PassesOf(setting) != nullptr &&
         (setting.suits == nullptr || setting.suits(function));
}

bool Editor::Apply(llvm::Function& function, const Settings& settings) {
  switchboard_.Assign(function.getName(), settings);
  bool matters = false;
  for (const SearchSetting* setting : settings) {
    matters = !setting->llvm_options.empty() || !setting->skipped_passes.empty() ||
              !setting->feature.empty();
    if (setting->inlining == SearchSetting::kAll) matters |= InlineEverything(function);
    matters |= Run(*PassesOf(*setting), function);
  }
  for (const SearchSetting* setting : settings) {
    if (setting->feature.empty()) continue;
    const llvm::Attribute own = function.getFnAttribute("target-features");
    const llvm::StringRef features = own.isValid() ? own.getValueAsString() : machine_features_;
    function.addFnAttr("target-features",
                       (features + (features.empty() ? "+" : ",+") + setting->feature).str());
  }
  switchboard_.Release();
  return matters;
}

llvm::Function* Editor::InlinableCallee(llvm::Instruction& instruction) {
  auto* call = dyn_cast<llvm::CallBase>(&instruction);
  llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || callee->isDeclaration() || callee == call->getFunction() ||
      callee->getSection() != call->getFunction()->getSection() || call->isMustTailCall() ||
      call->getCallingConv() != callee->getCallingConv())
    return nullptr;
  llvm::FunctionAnalysisManager& analyses = setup_.function_analyses;
  const std::optional<llvm::InlineResult> decision = llvm::getAttributeBasedInliningDecision(
      *call, callee, analyses.getResult<llvm::TargetIRAnalysis>(*callee),
      [&](llvm::Function& function) -> const llvm::TargetLibraryInfo& {
        return analyses.getResult<llvm::TargetLibraryAnalysis>(function);
      });
  return (!decision || decision->isSuccess()) && CanBeCopied(*callee) ? callee : nullptr;
}

void Editor::Inline(llvm::Function& caller, llvm::ArrayRef<const llvm::Function*> callees) {
  InlineCalls(caller,
              [&](const llvm::Function& callee) { return llvm::is_contained(callees, &callee); });
  switchboard_.Hold(opening_);
  Run(simplification_, caller);
  switchboard_.Release();
}

bool Editor::InlineEverything(llvm::Function& caller) {
  unsigned size = 0;
  const auto fits = [&](const llvm::Function& callee) {
    size += callee.getInstructionCount();
    return size <= kMaxInlinedInstructions;
  };
  int depth = 0;
  while (depth < kMaxInliningDepth && InlineCalls(caller, fits)) ++depth;
  if (depth > 0) Run(simplification_, caller);
  return depth > 0;
}

bool Editor::InlineCalls(llvm::Function& caller,
                         llvm::function_ref<bool(const llvm::Function&)> is_chosen) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(caller)) {
    if (const llvm::Function* callee = InlinableCallee(instruction); callee && is_chosen(*callee))
      calls.push_back(cast<llvm::CallBase>(&instruction));
  }
  Forget();
  for (llvm::CallBase* call : calls) {
    const llvm::Function& callee = *call->getCalledFunction();
    const llvm::DebugLoc position = call->getDebugLoc();
    const llvm::BasicBlock* block = call->getParent();
    llvm::InlineFunctionInfo info;
    if (!llvm::InlineFunction(*call, info, /*MergeAttributes=*/true).isSuccess()) continue;
    llvm::OptimizationRemarkEmitter remarks(&caller);
    llvm::emitInlinedInto(
        remarks, position, block, callee, caller, /*IsMandatory=*/false,
        [](llvm::OptimizationRemark& remark) { remark << " by the search"; }, "inline");
  }
  return !calls.empty();
}

bool Editor::CanBeCopied(llvm::Function& callee) {
  const auto [entry, is_new] = can_be_copied_.try_emplace(&callee);
  if (!is_new) return entry->second;
  // A caller's loop would never free such a local, and some calls must not have a copy.
  const auto forbids = [](const llvm::Instruction& instruction) {
    const auto* local = dyn_cast<llvm::AllocaInst>(&instruction);
    const auto* call = dyn_cast<llvm::CallBase>(&instruction);
    return (local != nullptr && !local->isStaticAlloca()) ||
           (call != nullptr && call->cannotDuplicate());
  };
  return entry->second = llvm::isInlineViable(callee).isSuccess() &&
                         llvm::none_of(llvm::instructions(callee), forbids);
}

llvm::FunctionPassManager* Editor::PassesOf(const SearchSetting& setting) {
  const auto [entry, is_new] = passes_.try_emplace(&setting, std::in_place);
  std::optional<llvm::FunctionPassManager>& passes = entry->second;
  if (is_new && passes && !setting.passes.empty()) {
    setup_.objection.clear();
    if (llvm::Error error = setup_.builder.parsePassPipeline(*passes, setting.passes)) {
      if (setup_.objection.empty()) llvm::reportFatalInternalError(std::move(error));
      llvm::consumeError(std::move(error));
      passes.reset();
    }
  }
  return passes ? &*passes : nullptr;
}

bool Editor::Run(llvm::FunctionPassManager& passes, llvm::Function& function) {
  if (passes.isEmpty()) return false;
  // What a pass manager says that it preserves does not tell.
  const llvm::stable_hash before = llvm::StructuralHash(function, /*DetailedHash=*/true);
  passes.run(function, setup_.function_analyses);
  Forget();
  return llvm::StructuralHash(function, /*DetailedHash=*/true) != before;
}

void Editor::Forget() {
  setup_.loop_analyses.clear();
  setup_.function_analyses.clear();
  can_be_copied_.clear();
}

}  // namespace kiln::search
