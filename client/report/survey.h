// All that is worked out from one build.
#pragma once

#include "client/report/build.h"
#include "client/report/call_graph.h"
#include "client/report/findings.h"
#include "client/report/report.pb.h"

namespace kiln::report {

// Its parts point into each other, so it can be moved but not copied.
struct Survey {
  Survey(Survey&&) noexcept = default;
  Survey& operator=(Survey&&) = default;
  // Kernels' figures are made those of the launches that the budget gives.
  Survey(Build build, const Budget& budget);

  std::vector<Module> modules;
  std::vector<std::string> warnings;
  std::vector<Whole> sizes;
  CallGraph calls;
  // One for each function of `calls`.
  std::vector<CallStack> stacks;
  std::vector<MissingFact> missing_facts;
  // For a report: what the gate would say of the budget.
  std::vector<Finding> over_budget;
};

}  // namespace kiln::report
