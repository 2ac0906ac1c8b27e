// A build's functions and their calls, with what a budget says where the code does not tell.
//
// Each image is a program by itself. A build that has none is taken as one program, in which names
// resolve as in a link.
#pragma once

#include <deque>

#include "client/report/budget.h"

namespace kiln::report {

struct CallGraph {
  struct Edge {
    int64_t depth;
    uint32_t callee;
  };
  // Something in a function's own code that leaves it without a bound.
  struct Gap {
    std::string cause;
    // The key that mends it, or "", in the rule for `function`, which is mangled.
    const char* key;
    std::string function;
  };
  struct Node {
    const Module* module;
    // Mangled.
    std::string name;
    std::string file = {};
    uint32_t line = 0;
    int64_t frame = 0;
    std::vector<Edge> edges = {};
    // The deepest of its calls of functions that only the budget knows.
    int64_t assumed = 0;
    // One for each fact that is missing.
    std::vector<Gap> gaps = {};
    // How many calls of it can be under way at once, or 0 if that is not known.
    uint32_t recursion_depth = 0;
    // A kernel is no entry either, since its own table has its scratch.
    bool is_called = false;
  };

  // The functions come first. Each later node stands for a choice among several of them, so that
  // many calls of many candidates do not make an edge for each pair.
  std::deque<Node> nodes;
  size_t functions = 0;
  // Why the facts of each of the budget's rules came to nothing, or "".
  std::vector<std::string> idle_facts;
};

CallGraph LinkCalls(const std::vector<Module>& modules, const Budget& budget);

}  // namespace kiln::report
