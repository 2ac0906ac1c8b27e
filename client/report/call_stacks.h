// The worst stack along calls.
#pragma once

#include "client/report/call_graph.h"
#include "client/report/report.pb.h"

namespace kiln::report {

struct Stacks {
  // One for each function.
  std::vector<CallStack> of_functions;
  std::vector<MissingFact> missing_facts;
};

Stacks WorkOutStacks(const CallGraph& graph);

// The names from this one on. It leaves out the end of a long chain.
std::vector<std::string> ChainOf(const std::vector<CallStack>& stacks, uint32_t first);

// "128", or "128+" if there is no bound.
std::string FormatBound(uint64_t bytes, const std::string& unbounded);

}  // namespace kiln::report
