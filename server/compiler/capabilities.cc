#include "server/compiler/capabilities.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FormatVariadic.h"
#include "server/compiler/llvm_options.h"
#include "server/compiler/pipeline.h"
#include "server/compiler/target.h"
#include "server/passes/registry.h"

namespace kiln {
namespace {

// The linker's hash of this program covers LLVM, LLD and Kiln's passes, since all are linked in.
std::string BuildId() {
  auto program = llvm::object::ObjectFile::createObjectFile("/proc/self/exe");
  if (!program) llvm::reportFatalUsageError(program.takeError());
  const llvm::object::BuildIDRef id = llvm::object::getBuildID(program->getBinary());
  if (id.empty()) llvm::reportFatalUsageError("kiln-worker was linked without --build-id");
  return llvm::toHex(id, /*LowerCase=*/true);
}

v1::Capabilities::Architecture DescribeArchitecture(const char* name) {
  const Architecture architecture{llvm::Triple(name)};
  v1::Capabilities::Architecture described;
  described.set_name(name);
  for (const std::string& cpu : architecture.Cpus()) described.add_cpus(cpu);
  for (const std::string& feature : architecture.Features()) described.add_features(feature);
  if (architecture.triple().isRISCV()) {
    for (const std::string& abi : RiscvAbis(architecture.triple())) described.add_abis(abi);
  }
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
  capabilities.set_compiler_identity(
      llvm::formatv("kiln-{0}-llvm-{1}-{2}", KILN_VERSION, LLVM_VERSION_STRING, BuildId()).str());
  for (const char* name : {"riscv32", "riscv64", "amdgcn"}) {
    *capabilities.add_architectures() = DescribeArchitecture(name);
  }
  for (const std::string& pass : LlvmPassNames()) capabilities.add_passes(pass);
  for (const passes::PassInfo& pass : passes::ListPasses()) {
    *capabilities.add_transforms() = DescribeTransform(pass);
  }
  for (const std::string_view option : AllowedLlvmOptions()) {
    capabilities.add_llvm_options(std::string(option));
  }
  return capabilities;
}

}  // namespace kiln
