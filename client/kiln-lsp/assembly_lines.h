// Picks the instructions of one source line, or one function, out of LLVM's assembly.
#pragma once

#include <string>
#include <vector>

#include "llvm/ADT/StringRef.h"

namespace kiln::lsp {

struct FunctionPart {
  // Mangled.
  std::string function;
  std::vector<std::string> instructions;
};

// A line's instructions include those of the calls that were inlined into it. The line may itself
// be inlined into many functions.
std::vector<FunctionPart> InstructionsOfLine(llvm::StringRef assembly, llvm::StringRef file,
                                             uint32_t line);

// Its instructions and labels, under comments that quote their lines of `file`. Empty if there is
// no such function. `comment` is what begins one.
std::string AssemblyOfFunction(llvm::StringRef assembly, llvm::StringRef function,
                               llvm::StringRef file, llvm::StringRef source,
                               llvm::StringRef comment);

}  // namespace kiln::lsp
