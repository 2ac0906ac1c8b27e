// The code that a setting makes functions share. It costs bytes once, and saves some in each user.
#pragma once

#include "server/worker/search/switchboard.h"
#include "server/worker/search/tasks.pb.h"

namespace llvm {
class AsmPrinter;
class TargetMachine;
}  // namespace llvm

namespace kiln::search {

struct Choice {
  llvm::Function* function;
  Finding finding;
};

// Takes such a setting from the functions whose routine would not pay for itself.
void DropUnprofitableSharing(llvm::MutableArrayRef<Choice> choices, const SearchSpace& space,
                             const llvm::TargetMachine& machine);

// Has the printer end with the routines that its code has called.
void DefineRoutines(llvm::AsmPrinter& printer);

}  // namespace kiln::search
