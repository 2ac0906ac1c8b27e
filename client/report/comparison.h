// Works out which module and function of one build is which of another.
//
// Two checkouts lie in different folders, a function's parameters change, and code moves between
// files. So things are matched by their exact names first, and what is left by looser ones.
#pragma once

#include <vector>

#include "client/report/module.h"

namespace kiln::report {

template <typename T>
struct Pair {
  // One of them is empty if the thing was added or removed.
  T before = {};
  T after = {};
};

struct Function {
  explicit operator bool() const { return figures != nullptr; }

  const Module* module = nullptr;
  const v1::FunctionStatistics* figures = nullptr;
  // Those that were inlined into it count too. Zero if the reply has no remarks.
  uint32_t vectorized_loops = 0;
};

// Points into the modules.
struct Comparison {
  std::vector<Pair<const Module*>> modules;
  std::vector<Pair<Function>> functions;
};

Comparison Compare(const std::vector<Module>& before, const std::vector<Module>& after);

Pair<uint64_t> TotalCodeBytes(const Comparison& comparison);

}  // namespace kiln::report
