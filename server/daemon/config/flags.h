// kilnd's settings. A flag goes before the environment, and that before the configuration file.
#pragma once

#include <variant>

#include "server/daemon/config/daemon_options.h"
#include "server/daemon/telemetry/log.h"

namespace kiln {

struct DaemonFlags {
  DaemonOptions daemon;
  LogFormat log_format = LogFormat::kText;
  // A client started this daemon for its user.
  bool is_private = false;
};

// Reads the files that the settings name, too. An exit status means that there is no more to do.
std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv);

}  // namespace kiln
