// Carries out a command: from a record if one holds, and otherwise through kiln-frontend, with the
// service in place of clang's optimiser and back end.
#pragma once

#include <filesystem>
#include <variant>

#include "client/support/local.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

// The command's files have been written.
struct Done {
  // With what clang would have printed.
  Finished finished;
  // Why it did not all go through the service, or "".
  std::string local_reason = {};
  bool is_direct_hit = false;
  // If KILN_SAVE_REPLY could not be obeyed.
  absl::Status saving = {};
};

// Nothing was compiled; see ccache.h.
struct LeftToCcache {};

using Outcome = std::variant<Done, Local, LeftToCcache>;

// Prints nothing, so that after a Local the real compiler can say it all once. `compiler` is the
// command's program, with links resolved.
Outcome Serve(const Command& command, const std::filesystem::path& compiler);

}  // namespace kiln::cc
