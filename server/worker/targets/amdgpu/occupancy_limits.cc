#include "server/worker/targets/amdgpu/occupancy_limits.h"

#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/TargetParser/TargetParser.h"

// The back end's own tables of each GPU. LLVM does not install their header, AMDGPUBaseInfo.h; a
// release that changes a signature fails to link.
// NOLINTBEGIN(readability-identifier-naming)
namespace llvm::AMDGPU::IsaInfo {
unsigned getEUsPerCU(const MCSubtargetInfo*);
unsigned getLocalMemorySize(const MCSubtargetInfo*);
unsigned getMaxWorkGroupsPerCU(const MCSubtargetInfo*, unsigned);
unsigned getMaxWavesPerEU(const MCSubtargetInfo*);
unsigned getNumWavesPerEUWithNumVGPRs(const MCSubtargetInfo*, unsigned, unsigned);
unsigned getTotalNumSGPRs(const MCSubtargetInfo*);
unsigned getWavesPerWorkGroup(const MCSubtargetInfo*, unsigned);
}  // namespace llvm::AMDGPU::IsaInfo
// NOLINTEND(readability-identifier-naming)

namespace kiln {
namespace {

namespace isa = llvm::AMDGPU::IsaInfo;
using Kernel = v1::FunctionStatistics;

constexpr unsigned kUnbounded = UINT_MAX;

unsigned WavesForVgprs(unsigned vgprs, const llvm::MCSubtargetInfo* gpu) {
  return isa::getNumWavesPerEUWithNumVGPRs(gpu, vgprs, /*DynamicVGPRBlockSize=*/0);
}

unsigned WavesForSgprs(unsigned sgprs, const llvm::MCSubtargetInfo* gpu) {
  // From gfx10 on, every wave has SGPRs of its own.
  const unsigned generation = llvm::AMDGPU::getIsaVersion(gpu->getCPU()).Major;
  if (generation >= 10 || sgprs == 0) return kUnbounded;
  return isa::getTotalNumSGPRs(gpu) / llvm::alignTo(sgprs, generation < 8 ? 8 : 1);
}

unsigned WavesForGroups(unsigned groups, const Kernel& kernel, const llvm::MCSubtargetInfo* gpu) {
  return llvm::divideCeil(groups * isa::getWavesPerWorkGroup(gpu, kernel.max_workgroup_size()),
                          isa::getEUsPerCU(gpu));
}

unsigned WavesForLds(const Kernel& kernel, const llvm::MCSubtargetInfo* gpu) {
  if (kernel.lds_bytes() == 0) return kUnbounded;
  return WavesForGroups(isa::getLocalMemorySize(gpu) / kernel.lds_bytes(), kernel, gpu);
}

// Given a range of sizes, the back end assumes the best.
unsigned WavesForGroupSize(const Kernel& kernel, const llvm::Function& function,
                           const llvm::MCSubtargetInfo* gpu) {
  const auto [least, most] =
      function.getFnAttribute("amdgpu-flat-work-group-size").getValueAsString().split(',');
  if (least.empty() || least != most || kernel.max_workgroup_size() == 0) return kUnbounded;
  return WavesForGroups(isa::getMaxWorkGroupsPerCU(gpu, kernel.max_workgroup_size()), kernel, gpu);
}

unsigned WavesRequested(const llvm::Function& function) {
  const llvm::StringRef range = function.getFnAttribute("amdgpu-waves-per-eu").getValueAsString();
  unsigned most = 0;
  return range.split(',').second.trim().getAsInteger(10, most) || most == 0 ? kUnbounded : most;
}

}  // namespace

void SetOccupancyLimits(Kernel& kernel, const llvm::Function& function,
                        const llvm::TargetMachine& machine) {
  const llvm::MCSubtargetInfo* gpu = machine.getSubtargetImpl(function);
  const unsigned waves = kernel.occupancy();
  kernel.set_max_occupancy(isa::getMaxWavesPerEU(gpu));
  if (waves == 0 || waves >= kernel.max_occupancy()) return;

  const std::pair<Kernel::OccupancyLimit, unsigned> bounds[] = {
      {Kernel::VGPRS, WavesForVgprs(kernel.vgprs(), gpu)},
      {Kernel::SGPRS, WavesForSgprs(kernel.sgprs(), gpu)},
      {Kernel::LDS, WavesForLds(kernel, gpu)},
      {Kernel::WAVES_ATTRIBUTE, WavesRequested(function)},
      {Kernel::WORKGROUP_SIZE, WavesForGroupSize(kernel, function, gpu)}};
  for (const auto& [limit, bound] : bounds) {
    if (bound <= waves) kernel.add_occupancy_limits(limit);
  }
  // LDS can rule out the small sizes of a range, and leave only those that fit badly.
  if (kernel.occupancy_limits().empty()) kernel.add_occupancy_limits(Kernel::WORKGROUP_SIZE);

  if (kernel.occupancy_limits(0) != Kernel::VGPRS) return;
  unsigned vgprs = kernel.vgprs();
  while (vgprs > 0 && WavesForVgprs(vgprs, gpu) <= waves) --vgprs;
  kernel.set_vgprs_for_more_waves(vgprs);
}

}  // namespace kiln
