#include "server/worker/targets/target.h"

#include "llvm/ADT/StringExtras.h"
#include "proto/common/text.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

constexpr char kSupported[] =
    "Kiln compiles for riscv32, riscv64 and amdgcn, to ELF, as in riscv64-linux-gnu, "
    "riscv32-unknown-elf and amdgcn-amd-amdhsa";

absl::Status CheckFeatureNames(const v1::Target& request, const Architecture& architecture) {
  for (const llvm::StringRef feature : request.features()) {
    if (!architecture.HasFeature(feature.drop_front())) {
      return WrongRequest("'{0}' is not a feature of {1}; `kiln targets {1}` lists them", feature,
                          architecture.triple().getArchName());
    }
  }
  return absl::OkStatus();
}

// These describe the object as a whole, and take effect whatever a function says.
bool IsModuleWide(llvm::StringRef feature) { return feature == "xnack" || feature == "sramecc"; }

absl::Status CheckFeaturesAreHonoured(const v1::Target& request, const Target& target,
                                      const Architecture& architecture,
                                      const Subtarget& subtarget) {
  if (!subtarget.has_features || request.features().empty()) return absl::OkStatus();
  const auto own = architecture.Expand(subtarget.cpu.empty() ? target.cpu : subtarget.cpu,
                                       llvm::join(subtarget.features, ","));
  for (const llvm::StringRef feature : request.features()) {
    const llvm::StringRef name = feature.drop_front();
    const bool wanted = feature.starts_with('+');
    if (IsModuleWide(name) || IsEnabled(*own, name) == wanted) continue;
    return Rejected(
        "the request asks for '{0}', but function '{1}' was built {2} it, and a function's own "
        "features win; rebuild the module with that feature, or leave it out of the request",
        feature, subtarget.function, wanted ? "without" : "with");
  }
  return absl::OkStatus();
}

absl::StatusOr<Target> ResolveAsLinker(const v1::Target& request, const Architecture& architecture,
                                       llvm::Module& module) {
  const llvm::Triple& triple = architecture.triple();
  if ((triple.isAMDGCN() || !request.cpu().empty()) && !architecture.HasCpu(request.cpu())) {
    return WrongRequest("'{0}' is not a CPU of {1}; `kiln targets {1}` lists them", request.cpu(),
                        triple.getArchName());
  }
  Target target = {.triple = triple,
                   .cpu = request.cpu(),
                   .features = {request.features().begin(), request.features().end()},
                   .abi = module.getTargetABIFromMD().str()};
  if (triple.isAMDGCN()) {
    ASSIGN_OR_RETURN(target.code_object_version, ResolveCodeObjectVersion(0, module));
  }
  return target;
}

}  // namespace

absl::StatusOr<NamedTriple> ResolveTriple(const v1::Target& request, llvm::Module& module) {
  const std::string stated = module.getTargetTriple().str();
  if (stated.empty() && request.triple().empty()) {
    return Rejected(
        "neither the module nor the request names a target triple; pass one, as in --target "
        "riscv64-linux-gnu or --target amdgcn-amd-amdhsa");
  }
  const NamedTriple own = ReadTriple(stated);
  NamedTriple chosen = request.triple().empty() ? own : ReadTriple(request.triple());
  if (!IsSupported(chosen.triple)) {
    if (!request.triple().empty()) {
      return WrongRequest("cannot compile for '{0}'; {1}", request.triple(), kSupported);
    }
    return Rejected("the module was built for {0}, but {1}; rebuild it with clang's --target",
                    stated, kSupported);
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
  ASSIGN_OR_RETURN(Target target,
                   triple.triple.isAMDGCN()
                       ? ResolveAmdgpu(request, triple.gpu, architecture, module, subtargets)
                       : ResolveRiscv(request, architecture, module, subtargets));
  for (const Subtarget& subtarget : subtargets) {
    RETURN_IF_ERROR(CheckFeaturesAreHonoured(request, target, architecture, subtarget));
  }
  return target;
}

v1::Target Describe(const Target& target, const v1::Target& request) {
  v1::Target described;
  described.set_triple(ToUtf8(target.triple.str()));
  described.set_cpu(target.cpu);
  described.set_abi(target.abi);
  described.set_code_object_version(target.code_object_version);
  for (const std::string& feature : target.features) {
    // RISC-V's list names hundreds of extensions that are off.
    if (feature.starts_with('+') || feature == "-relax" ||
        IsModuleWide(llvm::StringRef(feature).drop_front()) ||
        llvm::is_contained(request.features(), feature)) {
      described.add_features(feature);
    }
  }
  return described;
}

}  // namespace kiln
