// The default pipeline, in the parts that units run. One serves all the units of a process, since
// setting it up takes longer than simplifying a small function.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace kiln {
struct PassSetup;
}

namespace kiln::incremental {

class UnitPasses {
 public:
  static absl::StatusOr<std::unique_ptr<UnitPasses>> Create(const v1::Pipeline& pipeline,
                                                            llvm::TargetMachine& machine);
  ~UnitPasses();

  // Each adds the counters of Kiln's transforms to `statistics`.
  //
  // Up to the end of inlining. `import` defines the callees, as internal or available_externally.
  // They are simplified already, so they come late and no pass runs on them.
  void Simplify(llvm::Module& module, llvm::function_ref<void()> import,
                v1::Statistics& statistics);
  // What follows inlining.
  void Finish(llvm::Module& module, v1::Statistics& statistics);
  // The whole pipeline, both before and after inlining.
  void Compile(llvm::Module& module, v1::Statistics& statistics);

  // Gives the remarks that need the figures of the code.
  void Advise(llvm::Module& module, const v1::Statistics& statistics);

 private:
  struct Pipelines;
  UnitPasses(const v1::Pipeline& pipeline, llvm::TargetMachine& machine);

  std::unique_ptr<PassSetup> setup_;
  std::unique_ptr<Pipelines> pipelines_;
  bool is_inlining_ = false;
};

}  // namespace kiln::incremental
