// Decides what to compile for. Each setting comes from the request, or else from the module, or
// else from clang's defaults. Where the request and the module both speak, they must agree.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/v1/request.pb.h"
#include "server/worker/targets/subtargets.h"

namespace kiln {

struct NamedTriple {
  llvm::Triple triple;
  // Later LLVMs put the GPU in the triple: amdgpu10.30-amd-amdhsa is gfx1030. Otherwise empty.
  std::string gpu;
};

// Takes LLVM 22's spelling, and that of later versions.
NamedTriple ReadTriple(llvm::StringRef text);

bool IsSupported(const llvm::Triple& triple);

// Whether code built for one can be compiled for the other. Vendors do not matter, and a part
// that either leaves out matches anything.
bool AreCompatible(const llvm::Triple& a, const llvm::Triple& b);

// What the clang driver would pass to its back end.
struct Target {
  llvm::Triple triple;
  std::string cpu;
  std::vector<std::string> features;
  std::string abi;
  uint32_t code_object_version = 0;
};

// For a fork that must have the same target as another.
v1::Target AsMessage(const Target& target);
Target AsTarget(const v1::Target& message);

// What a target is decided from.
struct TargetSources {
  const v1::Target& request;
  // The GPU that the triple named, or "".
  const std::string& triple_gpu;
  const Architecture& architecture;
  const llvm::Module& module;
  const std::vector<Subtarget>& subtargets;
};

// Decides the triple and writes it into the module, which the verifier needs.
absl::StatusOr<NamedTriple> ResolveTriple(const v1::Target& request, llvm::Module& module);

// Decides the rest, for a verified module.
absl::StatusOr<Target> ResolveTarget(const v1::Target& request, const NamedTriple& triple,
                                     llvm::Module& module);

// For a request from clang's front end, whose CPU, features and ABI stand as they are.
absl::StatusOr<Target> TakeTargetAsGiven(const v1::Target& request, const NamedTriple& triple,
                                         llvm::Module& module);

// The target as a reply gives it.
v1::Target Describe(const Target& target, const v1::Target& request);

}  // namespace kiln
