// What LLVM's ipsccp, deadargelim and globalopt learn from optimised code, for units to pass on.
// Programs count on it: they call a function that is defined nowhere, from code that they know to
// be dead.
//
// A simplified function says in its attributes what it returns and which parameters it ignores, and
// its callers' units use that. It also says how it uses each variable. Once all are simplified, the
// planner knows which statics are never written or never read, and gives those roles of their own.
#pragma once

#include "llvm/IR/Module.h"

namespace kiln::incremental {

// Marks the definition of a library function. Passes read the arguments of calls to it.
inline constexpr char kIsKnownToLlvm[] = "kiln-library";

enum Access : uint8_t { kReads = 1, kWritesZero = 2, kWrites = 4, kEscapes = 8 };

// For a function that is simplified, and that no linker can replace.
void RecordInterface(llvm::Function& function);
// Uses what RecordInterface has said of its callees.
void UseInterfaces(llvm::Function& caller);

// A set of Access.
uint32_t AccessesOf(const llvm::GlobalValue& global, const llvm::Function& function);
// For a variable whose stores change nothing that is read.
void RemoveStores(llvm::GlobalVariable& variable);

}  // namespace kiln::incremental
