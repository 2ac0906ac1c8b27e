// Has a say in each stage of an otherwise ordinary compile. A search is one.
#pragma once

#include "server/worker/compile/compilation.h"

namespace llvm {
class Function;
class Pass;
}  // namespace llvm

namespace kiln {

struct PassSetup;

// An error ends the compile, as an ObjectMaker's does.
class Steering {
 public:
  virtual ~Steering() = default;

  // `loaded` lives as long as the compile.
  virtual absl::Status Start(const LoadedModule& loaded) = 0;
  // In place of the job's.
  virtual const v1::Pipeline& pipeline() const = 0;
  // Before that is built.
  virtual void SetUp(PassSetup& setup) = 0;
  // Whether Kiln's transforms for kernels are to leave a function alone.
  virtual bool HasSettled(const llvm::Function& function) const = 0;
  // As OnPass in emit.h.
  virtual llvm::Pass* OnBackEndPass(llvm::Pass& pass) = 0;
  // Before anything else is compiled or built: the back end's pipeline, or a trial.
  virtual void Pause() = 0;
  // The object is empty if there is none. If the target has kernels, they have been measured.
  virtual absl::Status Conclude(llvm::StringRef object, v1::CompileResponse& response) = 0;
};

}  // namespace kiln
