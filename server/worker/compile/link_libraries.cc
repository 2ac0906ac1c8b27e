#include "server/worker/compile/link_libraries.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/Internalize.h"
#include "server/worker/compile/parse.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

// The features that clang's front end would write on a function. A library is built for no GPU in
// particular, so without these its functions could not be inlined into the module's.
llvm::StringMap<bool> FrontEndFeatures(const Target& target, const llvm::Module& module) {
  llvm::StringMap<bool> features;
  for (const llvm::StringRef feature : target.features) {
    features[feature.drop_front()] = feature.starts_with('+');
  }
  TargetInfo::Of(target.triple).AddFrontEndFeatures(target, module, features);
  return features;
}

// Gives a library's functions the settings of the compile that they join.
class Adopter {
 public:
  Adopter(const Target& target, const llvm::Module& module, v1::Pipeline::Level level)
      : target_(target), level_(level), features_(FrontEndFeatures(target, module)) {}

  void Adopt(llvm::Function& function) {
    llvm::AttrBuilder attributes(function.getContext());
    attributes.addAttribute("target-cpu", target_.cpu);
    attributes.addAttribute("target-features", FeaturesOf(function));
    attributes.addAttribute("no-trapping-math", "true");
    attributes.addAttribute("stack-protector-buffer-size", "8");
    TargetInfo::Of(target_.triple).AddFrontEndAttributes(attributes);
    if (level_ == v1::Pipeline::O0) attributes.addAttribute("frame-pointer", "all");
    if (!function.hasOptNone()) {
      if (level_ == v1::Pipeline::OS || level_ == v1::Pipeline::OZ) {
        attributes.addAttribute(llvm::Attribute::OptimizeForSize);
      }
      if (level_ == v1::Pipeline::OZ) attributes.addAttribute(llvm::Attribute::MinSize);
    }
    function.addFnAttrs(attributes);
    FixDenormalModes(function);
  }

 private:
  // The function's own choices win over the target's.
  const std::string& FeaturesOf(const llvm::Function& function) {
    const llvm::StringRef own = function.getFnAttribute("target-features").getValueAsString();
    const auto [entry, is_new] = merged_.try_emplace(own);
    if (is_new) {
      llvm::StringMap<bool> features = features_;
      for (const llvm::StringRef feature : llvm::split(own, ',')) {
        if (!feature.empty()) features[feature.drop_front()] = feature.starts_with('+');
      }
      std::vector<std::string> list;
      for (const auto& [name, on] : features) list.push_back(((on ? "+" : "-") + name).str());
      llvm::sort(list);
      entry->second = llvm::join(list, ",");
    }
    return entry->second;
  }

  // A mode that the library leaves dynamic becomes IEEE, which is clang's default.
  static void FixDenormalModes(llvm::Function& function) {
    const llvm::DenormalMode ieee = llvm::DenormalMode::getIEEE();
    const llvm::DenormalMode all = ieee.mergeCalleeMode(function.getDenormalModeRaw());
    const llvm::DenormalMode stated_f32 = function.getDenormalModeF32Raw();
    const llvm::DenormalMode f32 = stated_f32.isValid() ? ieee.mergeCalleeMode(stated_f32) : ieee;
    function.removeFnAttr("denormal-fp-math");
    function.removeFnAttr("denormal-fp-math-f32");
    if (all != ieee) function.addFnAttr("denormal-fp-math", all.str());
    if (f32 != all) function.addFnAttr("denormal-fp-math-f32", f32.str());
  }

  const Target& target_;
  v1::Pipeline::Level level_;
  llvm::StringMap<bool> features_;
  llvm::StringMap<std::string> merged_;
};

absl::StatusOr<std::unique_ptr<llvm::Module>> ReadLibrary(const v1::Input& input,
                                                          const llvm::Module& module,
                                                          Diagnostics& diagnostics) {
  const llvm::Triple& triple = module.getTargetTriple();
  ASSIGN_OR_RETURN(ParsedModule library,
                   ParseModule(input, triple.str(), module.getContext(), diagnostics));
  if (const std::string stated = library.module->getTargetTriple().str();
      !stated.empty() && !AreCompatible(ReadTriple(stated).triple, triple)) {
    return Rejected(
        "the library '{0}' was built for {1} but the target is {2}; link one built for that target",
        input.name(), stated, triple.str());
  }
  RETURN_IF_ERROR(CheckLayout(library, module.getDataLayout()));
  library.module->setTargetTriple(triple);
  library.module->setDataLayout(module.getDataLayout());
  return std::move(library.module);
}

void Internalize(llvm::Module& module, const llvm::StringSet<>& linked_in) {
  llvm::internalizeModule(module, [&](const llvm::GlobalValue& value) {
    return !value.hasName() || !linked_in.contains(value.getName());
  });
}

}  // namespace

absl::Status LinkLibraries(const v1::CompileRequest& job, const Target& target,
                           llvm::Module& module, Diagnostics& diagnostics) {
  Adopter adopter(target, module, job.pipeline().level());
  for (const v1::Input& input : job.inputs()) {
    if (input.role() != v1::Input::LIBRARY) continue;
    ASSIGN_OR_RETURN(auto library, ReadLibrary(input, module, diagnostics));
    for (llvm::Function& function : *library) {
      if (!function.isIntrinsic()) adopter.Adopt(function);
    }
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded,
                                  Internalize)) {
      return Rejected("cannot link the library '{0}'; use one that matches the module's settings",
                      input.name());
    }
  }
  return diagnostics.Check();
}

}  // namespace kiln
