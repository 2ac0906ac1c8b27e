// `kiln cache`: stats, clear, verify and check.
#pragma once

#include <string>

#include "client/support/exit_status.h"
#include "kiln/client.h"

namespace kiln {

struct CacheFlags {
  std::string action;
  bool zero = false;
  bool json = false;
};

ExitStatus RunCache(const Client& client, const CacheFlags& flags);

// All of this user's.
void EndSnapshots();

}  // namespace kiln
