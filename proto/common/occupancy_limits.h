// Says how many waves of a kernel can run, and why no more. The back end gives only the least of
// its bounds, and an object not even that, so this works each one out again.
//
// The kernel's figures from the metadata must be set already.
#pragma once

#include <climits>

#include "kiln/v1/response.pb.h"
#include "llvm/MC/MCSubtargetInfo.h"

namespace kiln {

struct LaunchBounds {
  // Its work groups all have its largest size.
  bool has_one_size = false;
  // What it has asked for.
  unsigned most_waves = UINT_MAX;
};

// For a kernel whose occupancy is known.
void SetOccupancyLimits(v1::FunctionStatistics& kernel, const LaunchBounds& bounds,
                        const llvm::MCSubtargetInfo& gpu);

// Sets its occupancy too. `resources` is COMPUTE_PGM_RSRC1 of its descriptor.
void WorkOutOccupancy(v1::FunctionStatistics& kernel, bool has_one_size, uint32_t resources,
                      const llvm::MCSubtargetInfo& gpu);

// Makes its figures those of one launch. A `size` of 0 is any that it allows. Its occupancy is 0
// if it cannot be launched so.
void ApplyLaunch(v1::FunctionStatistics& kernel, uint32_t size, uint32_t dynamic_lds_bytes,
                 const llvm::MCSubtargetInfo& gpu);

}  // namespace kiln
