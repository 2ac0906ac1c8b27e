// Checks that a build's replies speak for its objects, as they are now, and for all of them.
//
// ccache and plain clang replace an object and leave the reply beside it, and a compile that runs
// locally makes an object with no reply.
#pragma once

#include <string>
#include <vector>

#include "client/report/budget.h"
#include "client/report/findings.h"

namespace kiln::report {

// `replies` were read from `path`. `build` is "old" or "new".
std::vector<Finding> CheckObjects(const std::string& path, const std::vector<SavedReply>& replies,
                                  const Budget& budget, const std::string& build);

}  // namespace kiln::report
