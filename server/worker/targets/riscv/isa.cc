#include "server/worker/targets/riscv/isa.h"

#include <map>

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/RISCVISAInfo.h"
#include "llvm/TargetParser/RISCVTargetParser.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln::riscv {
namespace {

using Features = std::vector<std::string>;
using Isa = llvm::RISCVISAInfo;

bool IsExtension(llvm::StringRef feature) {
  return Isa::isSupportedExtensionFeature(feature.drop_front());
}

// clang 19 and later record -march in a module flag. Linked modules have several.
std::vector<Features> IsasInFlag(const llvm::Module& module) {
  std::vector<Features> isas;
  const auto* flag = dyn_cast_or_null<llvm::MDNode>(module.getModuleFlag("riscv-isa"));
  if (flag == nullptr) return isas;
  for (const llvm::MDOperand& operand : flag->operands()) {
    const auto* text = dyn_cast_or_null<llvm::MDString>(operand);
    if (text == nullptr) continue;
    if (auto isa = llvm::expectedToOptional(Isa::parseNormalizedArchString(text->getString()))) {
      isas.push_back((*isa)->toFeatures());
    }
  }
  return isas;
}

// The extensions that the whole module may use, if it says. A function can have more than the
// rest, through a target attribute, so this is what they have in common.
std::optional<Features> StatedIsa(const llvm::Module& module,
                                  const std::vector<Subtarget>& subtargets) {
  std::vector<Features> isas = IsasInFlag(module);
  if (isas.empty()) {
    for (const Subtarget& subtarget : subtargets) {
      if (subtarget.has_features)
        isas.emplace_back(subtarget.features.begin(), subtarget.features.end());
    }
  }
  if (isas.empty()) return std::nullopt;
  Features common = isas.front();
  llvm::erase_if(common, [&](const std::string& feature) {
    return !feature.starts_with('+') || !IsExtension(feature) ||
           llvm::any_of(isas,
                        [&](const Features& isa) { return !llvm::is_contained(isa, feature); });
  });
  return common;
}

// The ISA of a module that says nothing, before the request's features are applied.
Features DefaultIsa(const v1::Target& request, const llvm::Triple& triple, llvm::StringRef abi) {
  if (const auto march = llvm::RISCV::getMArchFromMcpu(request.cpu());
      !march.empty() && !request.cpu().starts_with("generic")) {
    return llvm::cantFail(Isa::parseArchString(march, /*EnableExperimentalExtension=*/true))
        ->toFeatures();
  }
  const auto adds_extension = [](llvm::StringRef f) {
    return f.starts_with('+') && IsExtension(f);
  };
  // A list of extensions is the whole ISA, as -march is.
  if (llvm::any_of(request.features(), adds_extension)) return {};
  if (abi.ends_with('e')) return {"+e"};
  // Bare metal has no floating-point unit unless the ABI passes values in one.
  const bool has_doubles = triple.getOS() != llvm::Triple::UnknownOS || abi.ends_with('d');
  if (has_doubles) return {"+m", "+a", "+f", "+d", "+c"};
  return abi.ends_with('f') ? Features{"+m", "+a", "+f", "+c"} : Features{"+m", "+a", "+c"};
}

absl::StatusOr<std::unique_ptr<Isa>> ApplyFeatures(Features features, const v1::Target& request,
                                                   const llvm::Triple& triple) {
  llvm::append_range(features, request.features());
  if (!llvm::is_contained(features, "+e")) features.insert(features.begin(), "+i");
  auto isa = Isa::parseFeatures(triple.getArchPointerBitWidth(), features);
  if (!isa) {
    return Rejected("these features are not a valid ISA: {0}", llvm::toString(isa.takeError()));
  }
  const Features enabled = (*isa)->toFeatures();
  for (const std::string& feature : request.features()) {
    if (feature.starts_with('-') && llvm::is_contained(enabled, "+" + feature.substr(1))) {
      return Rejected(
          "'{0}' cannot be honoured, since the rest of {1} implies it; turn off what needs it too",
          feature, (*isa)->toString());
    }
  }
  return std::move(*isa);
}

absl::StatusOr<std::string> StatedAbi(const v1::Target& request, const llvm::Module& module) {
  const auto abis = Abis(module.getTargetTriple());
  const auto architecture = module.getTargetTriple().getArchName();
  if (!request.abi().empty() && !llvm::is_contained(abis, request.abi())) {
    return WrongRequest("'{0}' is not an ABI of {1}; use one of {2}", request.abi(), architecture,
                        llvm::join(abis, ", "));
  }
  const auto* flag = dyn_cast_or_null<llvm::MDString>(module.getModuleFlag("target-abi"));
  if (flag == nullptr) return request.abi();
  std::string stated = flag->getString().str();
  if (!llvm::is_contained(abis, stated)) {
    return Rejected("the module's ABI, '{0}', is not one of {1}'s: {2}", stated, architecture,
                    llvm::join(abis, ", "));
  }
  if (request.abi().empty() || request.abi() == stated) return stated;
  return Rejected(
      "the module was built for the {0} ABI but the request asks for {1}; rebuild the module with "
      "-mabi={1}, or leave the ABI out of the request",
      stated, request.abi());
}

// LLVM would fall back to another calling convention.
absl::Status CheckAbi(llvm::StringRef abi, llvm::function_ref<bool(llvm::StringRef)> has,
                      const std::string& owner) {
  const llvm::StringRef needed = abi.take_back();
  if ((needed == "f" || needed == "d") && !has(needed)) {
    return Rejected(
        "the {0} ABI passes values in floating-point registers, but {1} lacks the '{2}' extension; "
        "add +{2}, or choose a soft-float ABI",
        abi, owner, needed);
  }
  if (has("e") && needed != "e") {
    return Rejected(
        "{0} has the 'e' base, which lacks registers that the {1} ABI uses; choose ilp32e or lp64e",
        owner, abi);
  }
  return absl::OkStatus();
}

absl::Status CheckFunction(const v1::Target& request, const Target& target,
                           const Architecture& architecture, const Subtarget& subtarget) {
  if (!request.cpu().empty() && !subtarget.cpu.empty() && request.cpu() != subtarget.cpu) {
    return Rejected(
        "function '{0}' was built for {1}, but the request asks for {2}; rebuild the module with "
        "-mcpu={2}, or leave the CPU out of the request",
        subtarget.function, subtarget.cpu, request.cpu());
  }
  if (!subtarget.has_features) return absl::OkStatus();
  // Disabled features are slow to expand, and clang lists hundreds. Here only single letters count.
  auto features = subtarget.features;
  const llvm::StringRef cpu = subtarget.cpu.empty() ? target.cpu : subtarget.cpu;
  llvm::erase_if(features, [](llvm::StringRef f) { return f[0] == '-' && f.size() > 2; });
  const auto own = architecture.Expand(cpu, llvm::join(features, ","));
  return CheckAbi(
      target.abi, [&](llvm::StringRef name) { return IsEnabled(*own, name); },
      ("function '" + subtarget.function + "'").str());
}

// The features that are not extensions.
Features OtherFeatures(const v1::Target& request, const std::vector<Subtarget>& subtargets) {
  const bool built_without_relax =
      !subtargets.empty() && llvm::all_of(subtargets, [](const Subtarget& s) {
        return llvm::is_contained(s.features, "-relax");
      });
  std::map<std::string, char> signs = {{"relax", built_without_relax ? '-' : '+'}};
  if (llvm::RISCV::hasFastScalarUnalignedAccess(request.cpu())) signs["unaligned-scalar-mem"] = '+';
  if (llvm::RISCV::hasFastVectorUnalignedAccess(request.cpu())) signs["unaligned-vector-mem"] = '+';
  for (const std::string& feature : request.features()) {
    if (!IsExtension(feature)) signs[feature.substr(1)] = feature[0];
  }
  Features features;
  for (const auto& [name, sign] : signs) features.push_back(sign + name);
  return features;
}

}  // namespace

std::vector<std::string> Abis(const llvm::Triple& triple) {
  const std::string base = triple.isRISCV64() ? "lp64" : "ilp32";
  return {base, base + "f", base + "d", base + "e"};
}

void DropIdleFeatures(Target& target) {
  if (!target.cpu.starts_with("generic-rv")) return;
  Features on = target.features;
  llvm::erase_if(on, [](llvm::StringRef f) { return !f.starts_with('+') || !IsExtension(f); });
  const auto isa =
      llvm::expectedToOptional(Isa::parseFeatures(target.triple.getArchPointerBitWidth(), on));
  if (!isa) return;
  const Features implied = (*isa)->toFeatures();
  llvm::erase_if(target.features, [&](const std::string& feature) {
    // The generic CPUs have the base `i`.
    return feature.starts_with('-') && feature != "-i" && IsExtension(feature) &&
           !llvm::is_contained(implied, "+" + feature.substr(1));
  });
}

absl::StatusOr<Target> ResolveIsa(const TargetSources& sources) {
  const auto& [request, triple_gpu, architecture, module, subtargets] = sources;
  const llvm::Triple& triple = architecture.triple();
  if (request.code_object_version() != 0) {
    return WrongRequest("only AMDGPU has a code object version; leave it out");
  }
  if (!request.cpu().empty()) RETURN_IF_ERROR(architecture.CheckCpu(request.cpu()));
  ASSIGN_OR_RETURN(const std::string abi, StatedAbi(request, module));
  std::optional<Features> base = StatedIsa(module, subtargets);
  ASSIGN_OR_RETURN(const auto isa,
                   ApplyFeatures(base ? *base : DefaultIsa(request, triple, abi), request, triple));

  Target target;
  target.triple = triple;
  target.cpu = request.cpu();
  if (target.cpu.empty()) target.cpu = triple.isRISCV64() ? "generic-rv64" : "generic-rv32";
  // Only a named processor has extensions of its own to turn off.
  target.features = isa->toFeatures(/*AddAllExtensions=*/!request.cpu().empty());
  llvm::append_range(target.features, OtherFeatures(request, subtargets));
  target.abi = abi.empty() ? isa->computeDefaultABI().str() : abi;

  RETURN_IF_ERROR(CheckAbi(
      target.abi, [&](llvm::StringRef name) { return isa->hasExtension(name); },
      "the ISA " + isa->toString()));
  for (const Subtarget& subtarget : subtargets) {
    RETURN_IF_ERROR(CheckFunction(request, target, architecture, subtarget));
  }
  return target;
}

}  // namespace kiln::riscv
