// Something to tell a person about one place in their code.
#pragma once

#include <string>
#include <vector>

#include "client/report/module.h"

namespace kiln::report {

struct Finding {
  enum Level { kError, kWarning, kNote };
  Level level = kError;
  // A name that stays the same from run to run, such as "kernel/spills".
  std::string rule;
  std::string message;
  // Null if it is about no one module.
  const Module* module = nullptr;
  // Each is empty or 0 if it is not known. The function's name is mangled.
  std::string function = {};
  std::string file = {};
  uint32_t line = 0;
};

// "error", "warning" or "note".
const char* LevelName(Finding::Level level);

// "file:line", or else the module's name.
std::string PlaceOf(const Finding& finding);

// The findings point into `replies`.
std::vector<Finding> DiagnosticsOf(const std::vector<Module>& modules);
std::vector<Finding> SpillingKernelsOf(const std::vector<Module>& modules);
// The notable ones first, and of those the missed. Repeats are left out.
std::vector<Finding> RemarksOf(const std::vector<Module>& modules);

}  // namespace kiln::report
