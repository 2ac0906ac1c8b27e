#include "client/report/module.h"

#include <algorithm>

#include "client/support/targets.h"

namespace kiln::report {

bool Module::is_gpu() const { return TargetHas(reply.target().triple(), &TargetFamily::is_gpu); }

bool IsBeforeLinking(const std::vector<Module>& modules) {
  return std::ranges::any_of(modules, &Module::is_image) &&
         std::ranges::any_of(modules, [](const Module& module) {
           return !module.is_image() && !module.is_gpu() && !module.is_bitcode();
         });
}

std::string TargetName(const v1::CompileResponse& reply) {
  const v1::Target& target = reply.target();
  const TargetFamily* family = FindTarget(target.triple());
  return family == nullptr || (family->is_gpu && !target.cpu().empty())
             ? target.cpu()
             : target.triple().substr(0, target.triple().find('-'));
}

bool IsOutlined(const std::string& name) { return name.starts_with("OUTLINED_FUNCTION_"); }

}  // namespace kiln::report
