// Orders the units that make objects: one for each function that the module needs, with its group,
// and a few for the data. What is needed is found from the roots down, in optimised code.
//
// On RISC-V a unit finishes a simplified function, and calls the others. On AMDGPU a call across
// units would leave the callee out of a kernel's register and stack counts, so a unit compiles a
// kernel or an exported function with its own copies of all that it calls.
#pragma once

#include <map>
#include <vector>

#include "server/worker/incremental/simplifier.h"
#include "server/worker/incremental/unit_queue.h"

namespace kiln::incremental {

class Emitter {
 public:
  // `simplifier` is null for AMDGPU.
  Emitter(SymbolTable& table, UnitQueue& queue, Simplifier* simplifier)
      : table_(table), queue_(queue), simplifier_(simplifier) {}

  // Returns at least one result, each with an object, in the order in which to join them.
  absl::StatusOr<std::vector<UnitResult*>> Run();

 private:
  absl::Status Need(Symbol& symbol);
  absl::Status Start(Group& group);
  absl::Status SubmitFinish(const Group& group);
  absl::Status SubmitCompile(const Group& group);
  absl::Status SubmitDataIfKnown();
  void Submit(const UnitSpec& spec, uint64_t position);

  SymbolTable& table_;
  UnitQueue& queue_;
  Simplifier* const simplifier_;
  // A list, since chains of references can be deeper than the stack.
  std::vector<Group*> pending_;
  bool is_starting_ = false;
  // The groups of code whose needs are not known yet, and Run itself.
  size_t undecided_ = 1;
  std::vector<const Group*> data_;
  Part debug_types_;
  std::map<uint64_t, UnitResult*> objects_;
};

}  // namespace kiln::incremental
