// A few of a module's functions as a module of their own, to be compiled on trial.
//
// Its bytes depend on those functions and on what they name: not on debug information, on __LINE__,
// on the names of private constants, or on the rest of the module. It keeps the order of uses,
// which can change the code.
#pragma once

#include <string>
#include <vector>

#include "llvm/IR/Module.h"

namespace kiln {

// Bitcode that defines these functions, in this order. One that is used elsewhere is external.
std::string Excerpt(const llvm::Module& module, llvm::ArrayRef<const llvm::Function*> functions);

// The function, and then every definition that it calls or takes the address of, at any depth.
std::vector<const llvm::Function*> WithCallees(const llvm::Function& function);

}  // namespace kiln
