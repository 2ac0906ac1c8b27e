#include "server/worker/targets/target.h"

#include "llvm/ADT/StringExtras.h"
#include "proto/common/text.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

// "a, b and c".
std::string ListAll(TargetInfo::Names TargetInfo::Facts::* member) {
  TargetInfo::Names names;
  for (const TargetInfo* info : TargetInfo::All()) llvm::append_range(names, info->facts.*member);
  return llvm::join(llvm::drop_end(names), ", ") + " and " + names.back();
}

std::string WhatIsSupported() {
  return "Kiln compiles for " + ListAll(&TargetInfo::Facts::architectures) + ", to ELF, as in " +
         ListAll(&TargetInfo::Facts::example_triples);
}

std::string ExampleFlags() {
  const auto flag = [](const TargetInfo* info) {
    return "--target " + info->facts.example_triples.front();
  };
  return llvm::join(llvm::map_range(TargetInfo::All(), flag), " or ");
}

absl::Status CheckFeatureNames(const v1::Target& request, const Architecture& architecture) {
  for (const llvm::StringRef feature : request.features()) {
    if (!architecture.HasFeature(feature.drop_front())) {
      return WrongRequest("'{0}' is not a feature of {1}; `kiln targets {1}` lists them", feature,
                          architecture.triple().getArchName());
    }
  }
  return absl::OkStatus();
}

bool IsModuleWide(const Target& target, llvm::StringRef feature) {
  return llvm::is_contained(TargetInfo::Of(target.triple).facts.module_wide_features, feature);
}

absl::Status CheckFeaturesAreHonoured(const v1::Target& request, const Target& target,
                                      const Architecture& architecture,
                                      const Subtarget& subtarget) {
  if (!subtarget.has_features || request.features().empty()) return absl::OkStatus();
  const auto own = architecture.Expand(subtarget.cpu.empty() ? target.cpu : subtarget.cpu,
                                       llvm::join(subtarget.features, ","));
  for (const llvm::StringRef feature : request.features()) {
    const llvm::StringRef name = feature.drop_front();
    const bool wanted = feature.starts_with('+');
    if (IsModuleWide(target, name) || IsEnabled(*own, name) == wanted) continue;
    return Rejected(
        "the request asks for '{0}', but function '{1}' was built {2} it, and a function's own "
        "features win; rebuild the module with that feature, or leave it out of the request",
        feature, subtarget.function, wanted ? "without" : "with");
  }
  return absl::OkStatus();
}

absl::StatusOr<Target> ResolveAsLinker(const v1::Target& request, const Architecture& architecture,
                                       llvm::Module& module) {
  if (!request.cpu().empty()) RETURN_IF_ERROR(architecture.CheckCpu(request.cpu()));
  Target target = {.triple = architecture.triple(),
                   .cpu = request.cpu(),
                   .features = {request.features().begin(), request.features().end()},
                   .abi = module.getTargetABIFromMD().str()};
  RETURN_IF_ERROR(architecture.info().CompleteAsLinker(module, target));
  return target;
}

}  // namespace

NamedTriple ReadTriple(llvm::StringRef text) {
  for (const TargetInfo* info : TargetInfo::All()) {
    if (std::optional<NamedTriple> named = info->ReadOtherSpelling(text)) return *named;
  }
  return {.triple = llvm::Triple(llvm::Triple::normalize(text)), .gpu = ""};
}

bool IsSupported(const llvm::Triple& triple) {
  // A C library with no operating system is a misspelling, which would compile for bare metal.
  if (triple.isOSDarwin() ||
      (triple.isOSUnknown() && (triple.isGNUEnvironment() || triple.isMusl())))
    return false;
  return triple.isOSBinFormatELF() && TargetInfo::Find(triple) != nullptr;
}

bool AreCompatible(const llvm::Triple& a, const llvm::Triple& b) {
  const auto match = [](auto first, auto second, auto unknown) {
    return first == second || first == unknown || second == unknown;
  };
  // "-elf" does not leave the operating system out: it says that there is none.
  if ((a.str().ends_with("-elf") || b.str().ends_with("-elf")) && a.getOS() != b.getOS())
    return false;
  return a.getArch() == b.getArch() && match(a.getOS(), b.getOS(), llvm::Triple::UnknownOS) &&
         match(a.getEnvironment(), b.getEnvironment(), llvm::Triple::UnknownEnvironment);
}

absl::StatusOr<NamedTriple> ResolveTriple(const v1::Target& request, llvm::Module& module) {
  const std::string stated = module.getTargetTriple().str();
  if (stated.empty() && request.triple().empty()) {
    return Rejected("neither the module nor the request names a target triple; pass one, as in {0}",
                    ExampleFlags());
  }
  const NamedTriple own = ReadTriple(stated);
  NamedTriple chosen = request.triple().empty() ? own : ReadTriple(request.triple());
  if (!IsSupported(chosen.triple)) {
    if (!request.triple().empty()) {
      return WrongRequest("cannot compile for '{0}'; {1}", request.triple(), WhatIsSupported());
    }
    return Rejected("the module was built for {0}, but {1}; rebuild it with clang's --target",
                    stated, WhatIsSupported());
  }
  if (!stated.empty()) {
    if (!AreCompatible(own.triple, chosen.triple) ||
        (!own.gpu.empty() && !chosen.gpu.empty() && own.gpu != chosen.gpu)) {
      return Rejected(
          "the module was built for {0} but the request targets {1}; rebuild the module for that "
          "target, or request the module's own",
          stated, request.triple());
    }
    if (chosen.gpu.empty()) chosen.gpu = own.gpu;
    // A triple without an operating system adds nothing to one with.
    if (chosen.triple.isOSUnknown() && !own.triple.isOSUnknown()) chosen.triple = own.triple;
  }
  module.setTargetTriple(chosen.triple);
  return chosen;
}

absl::StatusOr<Target> ResolveTarget(const v1::Target& request, const NamedTriple& triple,
                                     llvm::Module& module) {
  const Architecture architecture(triple.triple);
  RETURN_IF_ERROR(CheckFeatureNames(request, architecture));
  ASSIGN_OR_RETURN(const auto subtargets, ReadSubtargets(module, architecture));
  if (request.as_linker()) return ResolveAsLinker(request, architecture, module);
  ASSIGN_OR_RETURN(Target target, architecture.info().Resolve(
                                      {request, triple.gpu, architecture, module, subtargets}));
  for (const Subtarget& subtarget : subtargets) {
    RETURN_IF_ERROR(CheckFeaturesAreHonoured(request, target, architecture, subtarget));
  }
  return target;
}

absl::StatusOr<Target> TakeTargetAsGiven(const v1::Target& request, const NamedTriple& triple,
                                         llvm::Module& module) {
  const Architecture architecture(triple.triple);
  ASSIGN_OR_RETURN(Target target, ResolveAsLinker(request, architecture, module));
  target.abi = request.abi();
  return target;
}

v1::Target AsMessage(const Target& target) {
  v1::Target message;
  message.set_triple(target.triple.str());
  message.set_cpu(target.cpu);
  message.mutable_features()->Add(target.features.begin(), target.features.end());
  message.set_abi(target.abi);
  message.set_code_object_version(target.code_object_version);
  return message;
}

Target AsTarget(const v1::Target& message) {
  return {.triple = llvm::Triple(message.triple()),
          .cpu = message.cpu(),
          .features = {message.features().begin(), message.features().end()},
          .abi = message.abi(),
          .code_object_version = message.code_object_version()};
}

v1::Target Describe(const Target& target, const v1::Target& request) {
  v1::Target described;
  described.set_triple(ToUtf8(target.triple.str()));
  described.set_cpu(target.cpu);
  described.set_abi(target.abi);
  described.set_code_object_version(target.code_object_version);
  const TargetInfo::Names& defaults = TargetInfo::Of(target.triple).facts.default_features;
  for (const std::string& feature : target.features) {
    // The list may name hundreds of extensions that are off.
    const llvm::StringRef name = llvm::StringRef(feature).drop_front();
    if (feature.starts_with('+') || llvm::is_contained(defaults, name) ||
        IsModuleWide(target, name) || llvm::is_contained(request.features(), feature)) {
      described.add_features(feature);
    }
  }
  return described;
}

}  // namespace kiln
