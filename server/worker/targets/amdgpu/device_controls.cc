#include "server/worker/targets/amdgpu/device_controls.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/TargetParser/TargetParser.h"
#include "server/worker/diagnostics/errors.h"

namespace kiln {
namespace {

namespace amdgpu = llvm::AMDGPU;

// 0 if the features do not say.
template <typename Features>
unsigned StatedWavefrontSize(const Features& features) {
  if (llvm::is_contained(features, "+wavefrontsize64")) return 64;
  return llvm::is_contained(features, "+wavefrontsize32") ? 32 : 0;
}

// Empty unless the module defines it, and has a use for it.
std::optional<uint64_t> Control(const llvm::Module& module, llvm::StringRef name) {
  const llvm::GlobalVariable* variable = module.getNamedGlobal(name);
  if (variable == nullptr || !variable->hasInitializer() || variable->use_empty())
    return std::nullopt;
  const auto* value = dyn_cast<llvm::ConstantInt>(variable->getInitializer());
  return value != nullptr ? std::optional(value->getLimitedValue()) : std::nullopt;
}

}  // namespace

unsigned WavefrontSize(const llvm::Module& module, const Target& target) {
  for (const llvm::Function& function : module) {
    const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
    if (const unsigned size = StatedWavefrontSize(llvm::split(features, ','))) return size;
  }
  if (const unsigned size = StatedWavefrontSize(target.features)) return size;
  const unsigned traits = amdgpu::getArchAttrAMDGCN(amdgpu::parseArchAMDGCN(target.cpu));
  return (traits & amdgpu::FEATURE_WAVE32) != 0 ? 32 : 64;
}

absl::Status CheckDeviceControls(const llvm::Module& module, const Target& target) {
  const auto check = [&](llvm::StringRef name, uint64_t right, uint64_t precision,
                         const llvm::Twine& fact, const llvm::Twine& library) {
    const std::optional<uint64_t> value = Control(module, name);
    if (!value || *value / precision == right / precision) return absl::OkStatus();
    return Rejected("{0} is {1}, but the target {2}; link oclc_{3}.bc in place of what defines it",
                    name, *value, fact.str(), library.str());
  };

  const uint32_t version = target.code_object_version;
  RETURN_IF_ERROR(check("__oclc_ABI_version", uint64_t{version} * 100, 1,
                        "has code object version " + llvm::Twine(version),
                        "abi_version_" + llvm::Twine(version * 100)));

  const unsigned lanes = WavefrontSize(module, target);
  const std::string waves = llvm::formatv("has waves of {0} lanes", lanes);
  const char* wave_library = lanes == 64 ? "wavefrontsize64_on" : "wavefrontsize64_off";
  RETURN_IF_ERROR(check("__oclc_wavefrontsize64", lanes == 64, 1, waves, wave_library));
  RETURN_IF_ERROR(check("__oclc_wavefrontsize_log2", llvm::Log2_32(lanes), 1, waves, wave_library));

  // A generic target's library has the number of one GPU of its family.
  const amdgpu::IsaVersion isa = amdgpu::getIsaVersion(target.cpu);
  const llvm::StringRef gpu = target.cpu;
  return check("__oclc_ISA_version", isa.Major * 1000 + isa.Minor * 100 + isa.Stepping,
               gpu.ends_with("-generic") ? 100 : 1, "is " + gpu,
               "isa_version_" + gpu.drop_front(3));
}

}  // namespace kiln
