// What clang must be told in order to stand in for a cross GCC, which is never run.
#pragma once

#include "client/kiln-lsp/compile_commands.h"

namespace kiln::lsp {

// By its name, which may be clang's too if a flag gives the target.
bool IsGcc(const std::string& compiler, const Command& flags);

// The target that the compiler's name implies, and for bare metal, the headers that are installed
// with it. Empty if the name implies none of Kiln's.
Command ImpliedFlags(const std::string& compiler, const std::string& folder, const Command& flags);

}  // namespace kiln::lsp
