// What can be told from a compiler's command line, without the driver's plan. It is only ever
// grounds to leave a command alone: what Kiln compiles comes from the driver's own plan.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/support/local.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

bool LooksLikeSource(const std::string& word);
bool LooksLikeAssembly(const std::string& word);

// The words after the program, with its response files expanded if they can be.
Command Arguments(const Command& command);

// The file that the command runs, with links resolved. Empty if there is none.
std::filesystem::path FindCompiler(const Command& command);

// A reason that needs no plan, if there is one.
std::optional<Local> Screen(const Command& command, const std::filesystem::path& compiler);

// For a compiler that Kiln cannot stand in for, such as GCC or a script. Runs it with -###, and is
// true unless it shows another target or no compile.
bool MayCompileOurTarget(const Command& command);

// The file that the command names with -o, or else the object of each of its sources.
std::vector<std::string> GuessOutputs(const Command& command);

}  // namespace kiln::cc
