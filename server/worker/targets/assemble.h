// Assembles text in memory.
#pragma once

#include <optional>
#include <string>

#include "llvm/Target/TargetMachine.h"

namespace llvm {
class MCStreamer;
}

namespace kiln {

// The object, or nothing if the assembler finds fault with the text.
std::optional<std::string> Assemble(llvm::StringRef text, const llvm::TargetMachine& machine);

// Adds Kiln's own assembly to what a back end is writing.
void AppendAssembly(llvm::StringRef text, const llvm::TargetMachine& machine,
                    llvm::MCStreamer& streamer);

}  // namespace kiln
