// What can be told from a compiler's command line, without the driver's plan. It is only ever
// grounds to leave a command alone: what Kiln compiles comes from the driver's own plan.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/support/subprocess.h"

namespace kiln::cc {

// Why a command runs the real compiler.
struct Local {
  std::string reason;
  // It compiles for RISC-V or AMDGPU, which KILN_STRICT forbids.
  bool compiles_our_target = false;
  // Only MayCompileOurTarget can tell.
  bool target_is_unknown = false;
};

// For a compile that would be Kiln's, but for `reason`.
inline Local Unsupported(std::string reason) {
  return {.reason = std::move(reason), .compiles_our_target = true};
}

bool LooksLikeSource(const std::string& word);

// The file that the command runs, with links resolved. Empty if there is none.
std::filesystem::path FindCompiler(const Command& command);

// A reason that needs no plan, if there is one.
std::optional<Local> Screen(const Command& command, const std::filesystem::path& compiler);

// For a compiler whose plan Kiln cannot use, such as GCC or a script. Runs it with -###, and is
// true unless it shows another target or no compile.
bool MayCompileOurTarget(const Command& command);

// The file that the command names with -o, or else the object of each of its sources.
std::vector<std::string> GuessOutputs(const Command& command);

// A flag with which the driver itself does something that its plan does not show, or "".
std::string FindDriverOnlyFlag(const Command& command);

}  // namespace kiln::cc
