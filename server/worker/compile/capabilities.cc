#include "server/worker/compile/capabilities.h"

#include <gnu/libc-version.h>

#include "llvm/Config/llvm-config.h"
#include "server/job/build_id.h"
#include "server/passes/registry.h"
#include "server/worker/compile/pipeline.h"
#include "server/worker/targets/llvm_options.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

v1::Capabilities::Architecture DescribeArchitecture(const std::string& name) {
  const Architecture architecture{llvm::Triple(name)};
  v1::Capabilities::Architecture described;
  described.set_name(name);
  const TargetInfo& info = architecture.info();
  for (const std::string& cpu : info.Cpus(architecture.triple())) described.add_cpus(cpu);
  for (const std::string& feature : architecture.Features()) described.add_features(feature);
  for (const std::string& abi : info.Abis(architecture.triple())) described.add_abis(abi);
  return described;
}

v1::Capabilities::Transform DescribeTransform(const passes::PassInfo& pass) {
  v1::Capabilities::Transform described;
  described.set_name(pass.name);
  described.set_summary(std::string(pass.summary));
  described.set_required(!pass.optimising);
  for (const passes::Parameter& parameter : pass.parameters) {
    v1::Capabilities::Transform::Parameter& added = *described.add_parameters();
    added.set_name(std::string(parameter.name));
    added.set_default_value(parameter.default_value);
    added.set_summary(std::string(parameter.summary));
  }
  return described;
}

}  // namespace

v1::Capabilities DescribeCompiler() {
  v1::Capabilities capabilities;
  capabilities.set_kiln_version(KILN_VERSION);
  capabilities.set_llvm_version(LLVM_VERSION_STRING);
  // This program holds LLVM, LLD and Kiln's passes. LLVM folds calls such as sin(1) with libm.
  capabilities.set_compiler_identity(OwnBuildId() + " glibc " + gnu_get_libc_version());
  for (const TargetInfo* info : TargetInfo::All()) {
    for (const std::string& name : info->facts.architectures)
      *capabilities.add_architectures() = DescribeArchitecture(name);
    const TargetInfo::Names& architectures = info->facts.architectures;
    for (const SearchSetting& setting : info->facts.search.settings) {
      v1::Capabilities::SearchSetting& described = *capabilities.add_search_settings();
      described.set_name(setting.name);
      described.set_summary(setting.summary);
      described.mutable_architectures()->Add(architectures.begin(), architectures.end());
    }
  }
  capabilities.set_search_version(kSearchVersion);
  for (const std::string& pass : LlvmPassNames()) capabilities.add_passes(pass);
  for (const passes::PassInfo& pass : passes::ListPasses()) {
    *capabilities.add_transforms() = DescribeTransform(pass);
  }
  for (const std::string& option : AllowedLlvmOptions()) capabilities.add_llvm_options(option);
  return capabilities;
}

}  // namespace kiln
