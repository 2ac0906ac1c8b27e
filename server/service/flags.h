// kilnd's command line.
#pragma once

#include <variant>

#include "server/service/daemon.h"

namespace kiln {

struct DaemonFlags {
  DaemonOptions daemon;
  // A client started this daemon for its user.
  bool is_private = false;
};

// An exit status means that help or an error has been printed.
std::variant<DaemonFlags, int> ParseDaemonFlags(int argc, char** argv);

}  // namespace kiln
