// The flags of `kiln compile`, and those that `kiln replay` shares with it.
#pragma once

#include <CLI/CLI.hpp>

#include "client/kiln/compile_command.h"

namespace kiln {

// Parsing `command` then fills in `flags`, which must outlive it.
void AddCompileFlags(CLI::App& command, CompileFlags& flags);
void AddResultFlags(CLI::App& command, ResultFlags& flags);

}  // namespace kiln
