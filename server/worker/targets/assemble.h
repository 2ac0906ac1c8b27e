// Assembles text in memory.
#pragma once

#include <optional>
#include <string>

#include "llvm/Target/TargetMachine.h"

namespace kiln {

// The object, or nothing if the assembler finds fault with the text.
std::optional<std::string> Assemble(llvm::StringRef text, const llvm::TargetMachine& machine);

}  // namespace kiln
