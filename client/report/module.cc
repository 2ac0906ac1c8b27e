#include "client/report/module.h"

#include "client/support/targets.h"

namespace kiln::report {

bool Module::is_gpu() const { return TargetHas(reply.target().triple(), &TargetFamily::is_gpu); }

std::string TargetName(const v1::CompileResponse& reply) {
  const v1::Target& target = reply.target();
  const TargetFamily* family = FindTarget(target.triple());
  return family == nullptr || (family->is_gpu && !target.cpu().empty())
             ? target.cpu()
             : target.triple().substr(0, target.triple().find('-'));
}

bool IsOutlined(const std::string& name) { return name.starts_with("OUTLINED_FUNCTION_"); }

}  // namespace kiln::report
