// With the feature save-restore, a function calls __riscv_save_N to push ra and N saved registers,
// and jumps to __riscv_restore_N to pop them and return. A program may have no library that defines
// these, so a searched object holds its own.
#pragma once

#include "server/worker/targets/search_space.h"

namespace llvm {
class TargetMachine;
}

namespace kiln::riscv {

// False where the source has made its own choice, or where the routines would not do.
bool MayCallToSave(const llvm::Function& function);

// One for each size of frame.
std::vector<Routine> SaveRestoreRoutines(const llvm::TargetMachine& machine, bool has_frames);

}  // namespace kiln::riscv
