#include "server/passes/registry.h"

#include <utility>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "server/passes/evl_iv.h"
#include "server/passes/flatten_allocas.h"
#include "server/passes/lower_strided_buffers.h"
#include "server/passes/narrow_buffer_iv.h"
#include "server/passes/narrow_masked_mem.h"
#include "server/passes/transform.h"
#include "server/passes/vector_idiom.h"

namespace kiln::passes {
namespace {

// How one pass in one pipeline is set up.
struct Instance {
  Settings settings;
  Counters* counters;
  bool on_any_target;
  std::function<bool(const llvm::Function&)> may_change = nullptr;
};

// A template, because the pass manager asks a pass's type for its name.
template <const Transform& kTransform>
class Pass : public llvm::PassInfoMixin<Pass<kTransform>> {
 public:
  static void Add(llvm::FunctionPassManager& manager, Instance instance) {
    manager.addPass(Pass(std::move(instance)));
  }

  static llvm::StringRef name() { return kTransform.info.name; }
  static bool isRequired() { return !kTransform.info.optimising; }

  llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
    const llvm::Triple& triple = function.getParent()->getTargetTriple();
    const bool wanted = (instance_.on_any_target || (triple.*kTransform.is_default_for)()) &&
                        (isRequired() || !function.hasOptNone());
    const bool may_change = !instance_.may_change || instance_.may_change(function);
    const Context context(kTransform.info, instance_.settings, instance_.counters,
                          may_change ? Mode::kChange : Mode::kExplain, function, analyses);
    return wanted && kTransform.run(context) && may_change ? llvm::PreservedAnalyses::none()
                                                           : llvm::PreservedAnalyses::all();
  }

  void printPipeline(llvm::raw_ostream& out,
                     llvm::function_ref<llvm::StringRef(llvm::StringRef)> /*rename*/) {
    out << name();
    if (instance_.settings.empty()) return;
    llvm::ListSeparator separator(";");
    out << '<';
    for (const auto& [key, value] : instance_.settings) out << separator << key << '=' << value;
    out << '>';
  }

 private:
  explicit Pass(Instance instance) : instance_(std::move(instance)) {}

  Instance instance_;
};

enum class Stage {
  // Before any optimiser can turn a supported use of a strided pointer into an unsupported one.
  kStart,
  // Inlining, full unrolling and SROA have done what they can, and InstCombine is still to come.
  // These are the passes for kernels.
  kBeforeVectorizers,
  // The vectorisers make the loops and masks that these passes improve.
  kAfterVectorizers,
};

struct Entry {
  const Transform& transform;
  const PassInfo& info;
  Stage stage;
  void (*add)(llvm::FunctionPassManager&, Instance);
};

template <const Transform& kTransform>
constexpr Entry At(Stage stage) {
  return {kTransform, kTransform.info, stage, Pass<kTransform>::Add};
}

constexpr Entry kEntries[] = {
    At<kLowerStridedBuffers>(Stage::kStart),        At<kVectorIdiom>(Stage::kBeforeVectorizers),
    At<kFlattenAllocas>(Stage::kBeforeVectorizers), At<kNarrowBufferIv>(Stage::kBeforeVectorizers),
    At<kNarrowMaskedMem>(Stage::kAfterVectorizers), At<kEvlIv>(Stage::kAfterVectorizers),
};

bool IsEnabled(const PassInfo& pass, const Options& options) {
  return !pass.optimising || (!options.stock && !llvm::is_contained(options.disabled, pass.name));
}

void AddStage(llvm::FunctionPassManager& manager, Stage stage, const Options& options) {
  for (const Entry& entry : kEntries) {
    if (entry.stage != stage || !IsEnabled(entry.info, options)) continue;
    entry.add(manager,
              {.settings = {},
               .counters = options.counters,
               .on_any_target = false,
               .may_change = stage == Stage::kBeforeVectorizers ? options.may_change : nullptr});
  }
}

// Reads what follows a pass's name: nothing, or `<name=value;name=value>`.
llvm::Expected<Settings> ParseSettings(const PassInfo& pass, llvm::StringRef text) {
  if (!text.empty() && !(text.consume_front("<") && text.consume_back(">"))) {
    return llvm::createStringError("its parameters lack a closing '>'; separate them with ';'");
  }
  Settings settings;
  llvm::SmallVector<llvm::StringRef> items;
  text.split(items, ';', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (const llvm::StringRef item : items) {
    const auto [key, value] = item.split('=');
    const auto parameter =
        std::ranges::find(pass.parameters, std::string_view(key), &Parameter::name);
    if (parameter == pass.parameters.end()) {
      std::vector<llvm::StringRef> names;
      for (const Parameter& known : pass.parameters) names.emplace_back(known.name);
      return llvm::createStringError("there is no parameter '" + key + "'; it takes " +
                                     (names.empty() ? "none" : llvm::join(names, ", ")));
    }
    if (value.getAsInteger(10, settings[parameter->name])) {
      return llvm::createStringError(llvm::formatv("'{0}' needs a whole number, as in {1}={2}",
                                                   item, key, parameter->default_value));
    }
  }
  return settings;
}

// Adds the pass that `text` names. False if that is not a Kiln pass, or is used wrongly.
bool AddNamedPass(llvm::FunctionPassManager& manager, llvm::StringRef text,
                  const Options& options) {
  const llvm::StringRef name = text.take_until([](char c) { return c == '<'; });
  const Entry* entry = llvm::find_if(kEntries, [&](const Entry& e) { return name == e.info.name; });
  if (entry == std::end(kEntries)) return false;

  const auto reject = [&](const std::string& reason) {
    if (options.on_bad_pipeline) options.on_bad_pipeline(name.str() + ": " + reason);
    return false;
  };
  llvm::Expected<Settings> settings = ParseSettings(entry->info, text.drop_front(name.size()));
  if (!settings) return reject(llvm::toString(settings.takeError()));
  if (!IsEnabled(entry->info, options)) {
    return reject("the pipeline names this pass, but it is also turned off; drop one of the two");
  }
  entry->add(manager, {.settings = std::move(*settings),
                       .counters = options.counters,
                       .on_any_target = entry->info.optimising});
  return true;
}

void RegisterNames(llvm::PassBuilder& builder, const Options& options) {
  using Nested = llvm::ArrayRef<llvm::PassBuilder::PipelineElement>;
  builder.registerPipelineParsingCallback(
      [options](llvm::StringRef text, llvm::FunctionPassManager& manager, Nested nested) {
        return nested.empty() && AddNamedPass(manager, text, options);
      });
  // LLVM's own function passes may stand among module passes, as in `default<O2>,sroa`.
  builder.registerPipelineParsingCallback(
      [options](llvm::StringRef text, llvm::ModulePassManager& manager, Nested nested) {
        llvm::FunctionPassManager functions;
        if (!nested.empty() || !AddNamedPass(functions, text, options)) return false;
        manager.addPass(llvm::createModuleToFunctionPassAdaptor(std::move(functions)));
        return true;
      });
}

void HookDefaultPipelines(llvm::PassBuilder& builder, const Options& options) {
  const auto required = [options](llvm::ModulePassManager& manager, llvm::OptimizationLevel) {
    AddRequiredPasses(manager, options);
  };
  builder.registerPipelineStartEPCallback(required);
  // The link-time pipelines have no start point, and their input may come from a plain clang.
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(required);
  builder.registerPipelineEarlySimplificationEPCallback([required](llvm::ModulePassManager& manager,
                                                                   llvm::OptimizationLevel level,
                                                                   llvm::ThinOrFullLTOPhase phase) {
    if (phase == llvm::ThinOrFullLTOPhase::ThinLTOPostLink) required(manager, level);
  });

  const auto optimising = [&options](Stage stage) {
    return [options, stage](llvm::FunctionPassManager& manager, llvm::OptimizationLevel level) {
      if (level != llvm::OptimizationLevel::O0) AddStage(manager, stage, options);
    };
  };
  builder.registerVectorizerStartEPCallback(optimising(Stage::kBeforeVectorizers));
  builder.registerVectorizerEndEPCallback(optimising(Stage::kAfterVectorizers));
}

}  // namespace

std::vector<PassInfo> ListPasses() {
  std::vector<PassInfo> passes;
  for (const Entry& entry : kEntries) passes.push_back(entry.info);
  return passes;
}

void RegisterPasses(llvm::PassBuilder& builder, const Options& options) {
  RegisterNames(builder, options);
  HookDefaultPipelines(builder, options);
}

std::vector<const PassInfo*> FindChanges(llvm::Function& function,
                                         llvm::FunctionAnalysisManager& analyses,
                                         const Options& options) {
  std::vector<const PassInfo*> found;
  const llvm::Triple& triple = function.getParent()->getTargetTriple();
  const Settings defaults;
  for (const auto& [transform, info, stage, add] : kEntries) {
    if (stage == Stage::kBeforeVectorizers && IsEnabled(info, options) &&
        (triple.*transform.is_default_for)() && !function.hasOptNone() &&
        transform.run({info, defaults, nullptr, Mode::kProbe, function, analyses})) {
      found.push_back(&info);
    }
  }
  return found;
}

void AddRequiredPasses(llvm::ModulePassManager& manager, const Options& options) {
  llvm::FunctionPassManager functions;
  AddStage(functions, Stage::kStart, options);
  manager.addPass(llvm::createModuleToFunctionPassAdaptor(std::move(functions)));
}

}  // namespace kiln::passes
