#include "client/report/survey.h"

#include "client/binary/kernels.h"
#include "client/report/call_stacks.h"
#include "client/report/sizes.h"
#include "proto/common/occupancy_limits.h"

namespace kiln::report {
namespace {

void Launch(Module& module, const Budget& budget) {
  if (!module.is_gpu()) return;
  for (v1::FunctionStatistics& kernel : *module.reply.mutable_statistics()->mutable_functions()) {
    if (!kernel.kernel()) continue;
    Rule launch;
    for (const Rule& rule : budget.function()) {
      if (Covers(rule, module, kernel.name(), kernel.file())) launch.MergeFrom(rule);
    }
    if (launch.launch_size() == 0 && launch.dynamic_lds_bytes() == 0) continue;
    if (const auto gpu = binary::GpuOf(module.reply.target(), kernel.wavefront_size()))
      ApplyLaunch(kernel, launch.launch_size(), launch.dynamic_lds_bytes(), *gpu);
  }
}

}  // namespace

Survey::Survey(Build build, const Budget& budget)
    : modules(std::move(build.modules)), warnings(std::move(build.warnings)) {
  for (Module& module : modules) Launch(module, budget);
  sizes = AddUpSizes(modules);
  calls = LinkCalls(modules, budget);
  Stacks found = WorkOutStacks(calls);
  stacks = std::move(found.of_functions);
  missing_facts = std::move(found.missing_facts);
}

}  // namespace kiln::report
