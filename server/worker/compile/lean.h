// An hsaco is linked for good, so it need hold only what a runtime can look up, and what that uses.
#pragma once

#include "kiln/v1/request.pb.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Module.h"

namespace kiln {

bool IsLean(const v1::CompileRequest& job);

// The definitions that other objects could have linked to, but that nothing outside an hsaco sees.
llvm::DenseSet<const llvm::GlobalObject*> FindUnseen(const llvm::Module& module);

// Deletes those that are unused, and hides the rest. Call it after the optimiser: to internalise
// them before would change what is inlined, and so the kernels, for better or for worse.
void DropUnseen(llvm::Module& module);

}  // namespace kiln
