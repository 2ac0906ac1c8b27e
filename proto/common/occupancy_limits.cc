#include "proto/common/occupancy_limits.h"

#include "llvm/Support/AMDHSAKernelDescriptor.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/TargetParser.h"

// The back end's own tables of each GPU. LLVM does not install their header, AMDGPUBaseInfo.h; a
// release that changes a signature fails to link.
// NOLINTBEGIN(readability-identifier-naming)
namespace llvm::AMDGPU::IsaInfo {
unsigned getAddressableLocalMemorySize(const MCSubtargetInfo*);
unsigned getEUsPerCU(const MCSubtargetInfo*);
unsigned getLocalMemorySize(const MCSubtargetInfo*);
unsigned getMaxWorkGroupsPerCU(const MCSubtargetInfo*, unsigned);
unsigned getMaxWavesPerEU(const MCSubtargetInfo*);
unsigned getNumWavesPerEUWithNumVGPRs(const MCSubtargetInfo*, unsigned, unsigned);
unsigned getTotalNumSGPRs(const MCSubtargetInfo*);
unsigned getVGPREncodingGranule(const MCSubtargetInfo*, std::optional<bool>);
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

unsigned WavesForGroups(unsigned groups, unsigned size, const llvm::MCSubtargetInfo* gpu) {
  return llvm::divideCeil(groups * isa::getWavesPerWorkGroup(gpu, size), isa::getEUsPerCU(gpu));
}

unsigned WavesForLds(const Kernel& kernel, unsigned size, const llvm::MCSubtargetInfo* gpu) {
  if (kernel.lds_bytes() == 0) return kUnbounded;
  return WavesForGroups(isa::getLocalMemorySize(gpu) / kernel.lds_bytes(), size, gpu);
}

unsigned WavesForSize(unsigned size, const llvm::MCSubtargetInfo* gpu) {
  if (size == 0) return kUnbounded;
  return WavesForGroups(isa::getMaxWorkGroupsPerCU(gpu, size), size, gpu);
}

// Given a range of sizes, the back end assumes the better end.
unsigned WavesForGroupsOf(const Kernel& kernel, bool has_one_size,
                          const llvm::MCSubtargetInfo* gpu) {
  const auto waves = [&](unsigned size) {
    return std::min(WavesForLds(kernel, size, gpu), WavesForSize(size, gpu));
  };
  const unsigned largest = kernel.max_workgroup_size();
  return has_one_size ? waves(largest) : std::max(waves(largest), waves(1));
}

}  // namespace

void SetOccupancyLimits(Kernel& kernel, const LaunchBounds& launch,
                        const llvm::MCSubtargetInfo& gpu) {
  const unsigned waves = kernel.occupancy();
  kernel.set_max_occupancy(isa::getMaxWavesPerEU(&gpu));
  if (waves == 0 || waves >= kernel.max_occupancy()) return;

  const unsigned size = kernel.max_workgroup_size();
  const std::pair<Kernel::OccupancyLimit, unsigned> bounds[] = {
      {Kernel::VGPRS, WavesForVgprs(kernel.vgprs(), &gpu)},
      {Kernel::SGPRS, WavesForSgprs(kernel.sgprs(), &gpu)},
      {Kernel::LDS, WavesForLds(kernel, size, &gpu)},
      {Kernel::WAVES_ATTRIBUTE, launch.most_waves},
      {Kernel::WORKGROUP_SIZE, launch.has_one_size ? WavesForSize(size, &gpu) : kUnbounded}};
  for (const auto& [limit, bound] : bounds) {
    if (bound <= waves) kernel.add_occupancy_limits(limit);
  }
  // LDS can rule out the small sizes of a range, and leave only those that fit badly.
  if (kernel.occupancy_limits().empty()) kernel.add_occupancy_limits(Kernel::WORKGROUP_SIZE);

  if (kernel.occupancy_limits(0) != Kernel::VGPRS) return;
  unsigned vgprs = kernel.vgprs();
  while (vgprs > 0 && WavesForVgprs(vgprs, &gpu) <= waves) --vgprs;
  kernel.set_vgprs_for_more_waves(vgprs);
}

void WorkOutOccupancy(Kernel& kernel, bool has_one_size, uint32_t resources,
                      const llvm::MCSubtargetInfo& gpu) {
  const unsigned needed =
      std::min({isa::getMaxWavesPerEU(&gpu), WavesForVgprs(kernel.vgprs(), &gpu),
                WavesForSgprs(kernel.sgprs(), &gpu), WavesForGroupsOf(kernel, has_one_size, &gpu)});
  // A kernel that asks for few waves is given more registers than it uses.
  const unsigned granules =
      (resources & llvm::amdhsa::COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1;
  const unsigned given =
      WavesForVgprs(granules * isa::getVGPREncodingGranule(&gpu, std::nullopt), &gpu);
  kernel.set_occupancy(std::min(needed, given));
  SetOccupancyLimits(kernel, {has_one_size, given < needed ? given : kUnbounded}, gpu);
}

void ApplyLaunch(Kernel& kernel, uint32_t size, uint32_t dynamic_lds_bytes,
                 const llvm::MCSubtargetInfo& gpu) {
  const unsigned before = kernel.occupancy();
  const bool is_too_large = size > kernel.max_workgroup_size();
  const bool had_asked = std::ranges::count(kernel.occupancy_limits(), Kernel::WAVES_ATTRIBUTE) > 0;
  kernel.clear_occupancy_limits();
  kernel.clear_vgprs_for_more_waves();
  kernel.set_lds_bytes(llvm::SaturatingAdd(kernel.lds_bytes(), dynamic_lds_bytes));
  if (is_too_large || kernel.lds_bytes() > isa::getAddressableLocalMemorySize(&gpu)) {
    kernel.set_occupancy(0);
    kernel.add_occupancy_limits(is_too_large ? Kernel::WORKGROUP_SIZE : Kernel::LDS);
    return;
  }
  if (size > 0) kernel.set_max_workgroup_size(size);
  kernel.set_occupancy(std::min(before, WavesForGroupsOf(kernel, size > 0, &gpu)));
  SetOccupancyLimits(kernel, {size > 0, had_asked ? before : kUnbounded}, gpu);
}

}  // namespace kiln
