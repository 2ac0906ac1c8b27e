// Carries out the driver's plan, with the service in place of clang's optimiser and back end.
#pragma once

#include <optional>
#include <variant>

#include "client/driver/plan.pb.h"
#include "client/driver/user_command.h"
#include "client/kiln-cc/saved_reply.h"

namespace kiln::cc {

struct Done {
  int exit_status = 0;
  // For standard error: what clang would have printed.
  std::string messages;
};

// Nothing was compiled; see ccache.h.
struct LeftToCcache {};

using Outcome = std::variant<Done, Local, LeftToCcache>;

// Prints nothing, so that after a Local the real compiler can say it all once. `compiler` is the
// command's program, with links resolved. `replies` gets those to save once the command has
// succeeded, here or in the real compiler.
Outcome RunPlan(const Plan& plan, const Command& command, const std::filesystem::path& compiler,
                std::optional<SavedReplies>& replies);

}  // namespace kiln::cc
