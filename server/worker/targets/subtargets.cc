#include "server/worker/targets/subtargets.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/TargetRegistry.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

const llvm::Target& LookUp(const llvm::Triple& triple) {
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

const llvm::SubtargetFeatureKV* FindFeature(const llvm::MCSubtargetInfo& info,
                                            llvm::StringRef name) {
  const auto table = info.getAllProcessorFeatures();
  const auto* found = llvm::lower_bound(table, name);
  return found != table.end() && found->Key == name ? found : nullptr;
}

// The function's feature list, less the disabled features that this LLVM does not know.
absl::StatusOr<llvm::Attribute> KnownFeatures(const llvm::Function& function, llvm::Attribute list,
                                              const Architecture& architecture) {
  llvm::SmallVector<llvm::StringRef> kept;
  for (const llvm::StringRef feature : llvm::split(list.getValueAsString(), ',')) {
    if (feature.empty()) continue;
    const bool disabled = feature.starts_with('-');
    if ((disabled || feature.starts_with('+')) && architecture.HasFeature(feature.drop_front())) {
      kept.push_back(feature);
    } else if (!disabled) {
      return Rejected(
          "function '{0}' asks for the feature '{1}', which LLVM {2} does not have for {3}; "
          "`kiln targets {3}` lists the features",
          function.getName(), feature, LLVM_VERSION_MAJOR, architecture.triple().getArchName());
    }
  }
  return llvm::Attribute::get(function.getContext(), list.getKindAsString(), llvm::join(kept, ","));
}

absl::Status CheckCpus(const llvm::Function& function, const Architecture& architecture) {
  const auto cpu = function.getFnAttribute("target-cpu").getValueAsString();
  const auto tune = function.getFnAttribute("tune-cpu").getValueAsString();
  const TargetInfo& info = architecture.info();
  const bool tune_is_known = tune.empty() || info.HasTuneCpu(architecture.triple(), tune);
  if ((cpu.empty() || info.HasCpu(architecture.triple(), cpu)) && tune_is_known)
    return absl::OkStatus();
  return Rejected(
      "function '{0}' asks for the processor '{1}', which is not a CPU of {2}; `kiln targets {2}` "
      "lists them",
      function.getName(), tune_is_known ? cpu : tune, architecture.triple().getArchName());
}

}  // namespace

Architecture::Architecture(const llvm::Triple& triple)
    : triple_(triple),
      target_(LookUp(triple)),
      info_(TargetInfo::Of(triple)),
      tables_(Expand("", "")) {}

std::vector<std::string> Architecture::Features() const {
  std::vector<std::string> names;
  for (const auto& feature : tables_->getAllProcessorFeatures()) names.emplace_back(feature.Key);
  return names;
}

absl::Status Architecture::CheckCpu(llvm::StringRef name) const {
  if (info_.HasCpu(triple_, name)) return absl::OkStatus();
  return WrongRequest("'{0}' is not a CPU of {1}; `kiln targets {1}` lists them", name,
                      triple_.getArchName());
}

bool Architecture::HasFeature(llvm::StringRef name) const {
  return FindFeature(*tables_, name) != nullptr;
}

std::unique_ptr<llvm::MCSubtargetInfo> Architecture::Expand(llvm::StringRef cpu,
                                                            llvm::StringRef features) const {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      target_.createMCSubtargetInfo(triple_, cpu, features));
}

bool IsEnabled(const llvm::MCSubtargetInfo& expanded, llvm::StringRef name) {
  const auto* feature = FindFeature(expanded, name);
  return feature != nullptr && expanded.hasFeature(feature->Value);
}

absl::StatusOr<std::vector<Subtarget>> ReadSubtargets(llvm::Module& module,
                                                      const Architecture& architecture) {
  std::vector<Subtarget> subtargets;
  // Attributes are uniqued, so thousands of functions cost one look at each distinct list.
  llvm::DenseMap<void*, llvm::Attribute> known_features;
  llvm::DenseSet<std::tuple<void*, void*, void*>> seen;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    llvm::Attribute features = function.getFnAttribute("target-features");
    if (features.isValid()) {
      llvm::Attribute& known = known_features[features.getRawPointer()];
      if (!known.isValid()) {
        ASSIGN_OR_RETURN(known, KnownFeatures(function, features, architecture));
      }
      if (known != features) function.addFnAttr(features = known);
    }
    const llvm::Attribute cpu = function.getFnAttribute("target-cpu");
    const llvm::Attribute tune = function.getFnAttribute("tune-cpu");
    if (!seen.insert({cpu.getRawPointer(), tune.getRawPointer(), features.getRawPointer()})
             .second) {
      continue;
    }
    RETURN_IF_ERROR(CheckCpus(function, architecture));
    Subtarget& subtarget = subtargets.emplace_back();
    subtarget.function = function.getName();
    subtarget.cpu = cpu.getValueAsString();
    subtarget.has_features = features.isValid();
    features.getValueAsString().split(subtarget.features, ',', -1, /*KeepEmpty=*/false);
  }
  return subtargets;
}

}  // namespace kiln
