#include "server/worker/targets/amdgpu/search_settings.h"

namespace kiln {

// No kernel can be run where these are tested. So each either changes IR, which can run on another
// target, or leaves an optional pass out; none turns on a part of the back end that is off.
SearchSpace AmdgpuSearchSpace() {
  std::vector<SearchSetting> settings = {
      {.name = "inline",
       .summary = "Inlines every call that may be",
       .inlining = SearchSetting::kAll},
      {.name = "transforms",
       .summary = "Runs Kiln's transforms that keep locals out of memory",
       .passes = "kiln-vector-idiom,kiln-flatten-allocas"},
      {.name = "flatten-64",
       .summary = "Moves locals into as many as 64 registers, at nearly any cost in selects",
       .passes = "kiln-flatten-allocas<max-registers=64;access-cost=256>"},
      {.name = "no-machine-licm",
       .summary = "Leaves the back end's invariant instructions in their loops",
       .skipped_passes = {"early-machinelicm", "machinelicm"}},
      {.name = "no-unroll",
       .summary = "Unrolls no more loops after inlining",
       .skipped_passes = {"LoopUnrollPass"}},
      {.name = "no-slp",
       .summary = "Packs no scalars into vectors",
       .skipped_passes = {"SLPVectorizerPass"}},
      {.name = "no-lsr",
       .summary = "Leaves loops without strength reduction",
       .skipped_passes = {"Loop Strength Reduction"}},
      {.name = "no-machine-cse",
       .summary = "Computes a value again, in place of keeping it",
       .skipped_passes = {"machine-cse"}},
      {.name = "sink", .summary = "Moves IR into the branch that uses it", .passes = "sink"}};
  return {.goal = SearchSpace::kLeastScratch, .settings = std::move(settings)};
}

}  // namespace kiln
