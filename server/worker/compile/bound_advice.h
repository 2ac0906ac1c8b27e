// Says where a smaller bound on its work group would rid a kernel of scratch. The bound caps the
// registers, but it must match the launch, so only the author can change it.
#pragma once

#include <string>
#include <vector>

#include "kiln/v1/response.pb.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace kiln {

struct PassSetup;

// It does nothing unless its remark is asked for.
class BoundAdvice {
 public:
  BoundAdvice(PassSetup& setup, const v1::Pipeline& pipeline, const llvm::TargetMachine& machine);

  // Whether Give needs the functions to be measured.
  bool is_pending() const { return !kernels_.empty(); }
  // For a module that has been through the pipelines of `setup`, and then the back end.
  void Give(llvm::Module& module, const v1::Statistics& statistics);

 private:
  struct Kernel {
    std::string name;
    std::vector<uint32_t> bounds;
    std::string excerpt;
  };

  void Remember(const llvm::Module& module);

  const v1::Pipeline pipeline_;
  const llvm::TargetMachine& machine_;
  std::vector<Kernel> kernels_;
};

}  // namespace kiln
