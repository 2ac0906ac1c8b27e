// Accesses that are valid IR, but that AMDGPU's back end would crash on or get wrong.
#pragma once

#include <string>

#include "llvm/IR/Instruction.h"

namespace kiln {

// What is wrong with the instruction, or "".
std::string CheckAddressSpaces(const llvm::Instruction& instruction);

}  // namespace kiln
