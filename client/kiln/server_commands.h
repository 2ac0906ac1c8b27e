// `kiln status`, `kiln targets` and `kiln stop`.
#pragma once

#include <string>

#include "client/support/exit_status.h"
#include "kiln/client.h"

namespace kiln {

struct TargetsFlags {
  // Empty for a summary of all.
  std::string architecture;
  bool passes = false;
  bool json = false;
};

ExitStatus RunStatus(const Client& client, bool json);
ExitStatus RunTargets(const Client& client, const TargetsFlags& flags);
// A private daemon that is not running counts as stopped.
ExitStatus RunStop(const Client& client, bool is_private);

}  // namespace kiln
