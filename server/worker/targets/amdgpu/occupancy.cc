#include "server/worker/targets/amdgpu/occupancy.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FormatVariadic.h"
#include "proto/common/occupancy_limits.h"
#include "server/worker/targets/assemble.h"

namespace kiln {
namespace {

// A kernel that calls unknown code takes its register counts from the whole module, so when its
// remark is made the occupancy is still `occupancy(<five constants>, <SGPRs>, <VGPRs>)`. This puts
// the final counts in, and lets the assembler do the sum as it would have.
std::string WithFinalCounts(const MeasuredFunction& kernel) {
  constexpr int kConstants = 5;
  llvm::SmallVector<llvm::StringRef> parts;
  kernel.occupancy.split(parts, ',', kConstants);
  parts.pop_back();
  return llvm::formatv("{0}, {1}, {2})", llvm::join(parts, ","),
                       std::max(kernel.statistics->sgprs(), 1U),
                       std::max(kernel.statistics->vgprs(), 1U));
}

void SetWaves(const std::vector<MeasuredFunction>& kernels, const llvm::TargetMachine& machine) {
  std::vector<v1::FunctionStatistics*> pending;
  std::string text = ".data\n";
  for (const MeasuredFunction& kernel : kernels) {
    if (uint32_t waves = 0; !kernel.occupancy.getAsInteger(10, waves)) {
      kernel.statistics->set_occupancy(waves);
    } else if (kernel.occupancy.starts_with("occupancy(")) {
      pending.push_back(kernel.statistics);
      text += ".byte " + WithFinalCounts(kernel) + "\n";
    }
  }
  if (pending.empty()) return;
  const std::optional<std::string> object = Assemble(text, machine);
  if (!object) llvm::reportFatalInternalError("cannot evaluate a kernel's occupancy");
  const auto file = llvm::cantFail(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(*object, "")));
  for (const llvm::object::SectionRef& section : file->sections()) {
    if (llvm::cantFail(section.getName()) != ".data") continue;
    for (auto [kernel, waves] : llvm::zip(pending, llvm::cantFail(section.getContents()))) {
      kernel->set_occupancy(waves);
    }
  }
}

LaunchBounds BoundsOf(const llvm::Function& function) {
  const auto range = [&](const char* attribute) {
    return function.getFnAttribute(attribute).getValueAsString().split(',');
  };
  const auto [least, most] = range("amdgpu-flat-work-group-size");
  LaunchBounds bounds = {.has_one_size = !least.empty() && least == most};
  if (unsigned waves = 0;
      !range("amdgpu-waves-per-eu").second.trim().getAsInteger(10, waves) && waves > 0)
    bounds.most_waves = waves;
  return bounds;
}

}  // namespace

void SetOccupancies(const std::vector<MeasuredFunction>& kernels,
                    const llvm::TargetMachine& machine) {
  SetWaves(kernels, machine);
  for (const MeasuredFunction& kernel : kernels) {
    SetOccupancyLimits(*kernel.statistics, BoundsOf(*kernel.function),
                       *machine.getSubtargetImpl(*kernel.function));
  }
}

}  // namespace kiln
