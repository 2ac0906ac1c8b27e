#include "server/worker/targets/amdgpu/gpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/TargetParser/TargetParser.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

namespace amdgpu = llvm::AMDGPU;

constexpr uint32_t kOldestCodeObject = 4;
constexpr uint32_t kNewestCodeObject = 6;

// The features that a target ID can set, in the order in which it lists them.
constexpr struct {
  llvm::StringLiteral name;
  amdgpu::ArchFeatureKind capability;
} kIdFeatures[] = {{"sramecc", amdgpu::FEATURE_SRAMECC}, {"xnack", amdgpu::FEATURE_XNACK}};

// "fiji" and "gfx803" are one GPU. Empty for an unknown name.
llvm::StringRef CanonicalGpu(llvm::StringRef name) {
  return amdgpu::getArchNameAMDGCN(amdgpu::parseArchAMDGCN(name));
}

// Reads "gfx90a:xnack+" as a GPU and features.
absl::Status ParseTargetId(llvm::StringRef id, Target& target) {
  const auto [gpu, settings] = id.split(':');
  target.cpu = CanonicalGpu(gpu);
  if (target.cpu.empty()) {
    return WrongRequest("'{0}' is not a CPU of amdgcn; `kiln targets amdgcn` lists them", gpu);
  }
  if (!id.contains(':')) return absl::OkStatus();
  for (const llvm::StringRef setting : llvm::split(settings, ':')) {
    if (!llvm::is_contained({"sramecc+", "sramecc-", "xnack+", "xnack-"}, setting)) {
      return WrongRequest(
          "'{0}' is not a target ID; after the GPU come :sramecc+ or :sramecc-, and :xnack+ or "
          ":xnack-",
          id);
    }
    target.features.push_back(setting.back() + setting.drop_back().str());
  }
  return absl::OkStatus();
}

absl::Status ResolveGpu(const std::string& triple_gpu, const std::vector<Subtarget>& subtargets,
                        Target& target) {
  std::string source = "the request asks for";
  const auto claim = [&](llvm::StringRef gpu, const std::string& claimant) -> absl::Status {
    if (gpu.empty() || CanonicalGpu(gpu) == target.cpu) return absl::OkStatus();
    if (!target.cpu.empty()) {
      return Rejected(
          "{0} {1}, but {2} {3}; one object serves one GPU, so rebuild the module for {3}, or "
          "compile it for {1}",
          claimant, gpu, source, target.cpu);
    }
    target.cpu = CanonicalGpu(gpu);
    source = claimant;
    return absl::OkStatus();
  };
  if (!triple_gpu.empty() && CanonicalGpu(triple_gpu).empty()) {
    return Rejected(
        "the triple names the GPU {0}, which is unknown; `kiln targets amdgcn` lists them",
        triple_gpu);
  }
  RETURN_IF_ERROR(claim(triple_gpu, "the triple names"));
  for (const Subtarget& subtarget : subtargets) {
    RETURN_IF_ERROR(
        claim(subtarget.cpu, ("function '" + subtarget.function + "' was built for").str()));
  }
  if (!target.cpu.empty()) return absl::OkStatus();
  return Rejected("neither the module nor the request names a GPU; pass one, as in --cpu gfx90a");
}

absl::Status ResolveIdFeatures(const std::vector<Subtarget>& subtargets, Target& target) {
  const unsigned capabilities = amdgpu::getArchAttrAMDGCN(amdgpu::parseArchAMDGCN(target.cpu));
  for (const auto& [name, capability] : kIdFeatures) {
    const std::string on = ("+" + name).str();
    const std::string off = ("-" + name).str();
    const auto has = [&](llvm::StringRef feature) {
      return llvm::is_contained(target.features, feature);
    };
    if (has(on) && has(off)) return WrongRequest("{0} is both on and off; choose one", name);
    if ((capabilities & capability) == 0) {
      if (!has(on) && !has(off)) continue;
      return WrongRequest("{0} has no {1} setting; leave it out of the target ID", target.cpu,
                          name);
    }
    for (const Subtarget& subtarget : subtargets) {
      for (const llvm::StringRef feature : subtarget.features) {
        if ((feature != on && feature != off) || has(feature)) continue;
        if (has(on) || has(off)) {
          return Rejected(
              "function '{0}' was built with {1}, but the target has {2}; rebuild the module for "
              "this target ID, or request the module's own",
              subtarget.function, feature, has(on) ? on : off);
        }
        target.features.push_back(feature.str());
      }
    }
  }
  return absl::OkStatus();
}

// Rejects a wavefront size that the GPU lacks.
absl::Status CheckFeatureCombination(const Target& target) {
  llvm::StringMap<bool> features;
  for (const llvm::StringRef feature : target.features) {
    features[feature.drop_front()] = feature.starts_with('+');
  }
  const auto [error, detail] = amdgpu::fillAMDGPUFeatureMap(target.cpu, target.triple, features);
  if (error == amdgpu::NO_ERROR) return absl::OkStatus();
  return WrongRequest("{0} cannot have these features ({1}); leave them out", target.cpu, detail);
}

}  // namespace

absl::StatusOr<uint32_t> ResolveCodeObjectVersion(uint32_t requested, const llvm::Module& module) {
  const auto in_range = [](uint64_t version) {
    return version >= kOldestCodeObject && version <= kNewestCodeObject;
  };
  if (requested != 0 && !in_range(requested)) {
    return WrongRequest("there is no code object version {0}; use {1} to {2}", requested,
                        kOldestCodeObject, kNewestCodeObject);
  }
  const auto* flag = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(
      module.getModuleFlag("amdhsa_code_object_version"));
  if (flag == nullptr) {
    return requested != 0 ? requested : kNewestCodeObject;
  }
  const uint64_t stated = flag->getLimitedValue() / 100;
  if (!in_range(stated) || (requested != 0 && requested != stated)) {
    return Rejected(
        "the module was built for code object version {0}, not {1}; rebuild it with clang's "
        "-mcode-object-version",
        stated,
        requested != 0 ? std::to_string(requested)
                       : llvm::formatv("{0} to {1}", kOldestCodeObject, kNewestCodeObject).str());
  }
  return static_cast<uint32_t>(stated);
}

absl::StatusOr<Target> ResolveAmdgpu(const TargetSources& sources) {
  const auto& [request, triple_gpu, architecture, module, subtargets] = sources;
  if (!request.abi().empty()) {
    return WrongRequest("AMDGPU has no ABI such as '{0}'; leave it out", request.abi());
  }
  Target target;
  target.triple = architecture.triple();
  if (!request.cpu().empty()) RETURN_IF_ERROR(ParseTargetId(request.cpu(), target));
  llvm::append_range(target.features, request.features());
  RETURN_IF_ERROR(ResolveGpu(triple_gpu, subtargets, target));
  RETURN_IF_ERROR(ResolveIdFeatures(subtargets, target));
  RETURN_IF_ERROR(CheckFeatureCombination(target));
  ASSIGN_OR_RETURN(target.code_object_version,
                   ResolveCodeObjectVersion(request.code_object_version(), module));
  return target;
}

}  // namespace kiln
