#include "client/report/output/records.h"

#include <algorithm>
#include <map>

#include "client/report/call_stacks.h"
#include "client/report/output/changes.h"
#include "client/support/function_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

constexpr uint32_t kReportVersion = 1;

void AddProblems(const std::vector<Finding>& findings, Report& report) {
  for (const Finding& finding : findings) {
    Problem& problem = *report.add_problems();
    problem.set_level(LevelName(finding.level));
    problem.set_rule(finding.rule);
    problem.set_message(ToUtf8(finding.message));
    problem.set_place(PlaceOf(finding));
    problem.set_function(ToUtf8(Demangle(finding.function)));
  }
}

FunctionRow& AddFunction(const Module& module, const v1::FunctionStatistics& figures,
                         Report& report) {
  FunctionRow& row = *report.add_functions();
  row.set_name(ToUtf8(Demangle(figures.name())));
  row.set_module(module.reply.module_name());
  row.set_target(TargetName(module.reply));
  return row;
}

// A callee's change shows in each entry that reaches it.
void AddChangedStacks(const Pair<const Survey*>& builds, Report& report) {
  const auto key = [](const Survey& build, size_t i) {
    const CallGraph::Node& node = build.calls.nodes[i];
    return std::pair(node.module->name_in_folder, node.name);
  };
  std::multimap<std::pair<std::string, std::string>, const CallStack*> before;
  for (size_t i = 0; i < builds.before->stacks.size(); ++i)
    before.emplace(key(*builds.before, i), &builds.before->stacks[i]);
  const std::vector<CallStack>& stacks = builds.after->stacks;
  for (uint32_t i = 0; i < stacks.size(); ++i) {
    const auto found = before.lower_bound(key(*builds.after, i));
    const bool is_new = found == before.end() || found->first != key(*builds.after, i);
    const CallStack& was = is_new ? CallStack::default_instance() : *before.extract(found).mapped();
    if (!stacks[i].is_entry() || FormatBound(was.bytes(), was.unbounded()) ==
                                     FormatBound(stacks[i].bytes(), stacks[i].unbounded()))
      continue;
    CallStack& change = *report.add_stacks() = stacks[i];
    change.clear_next();
    for (std::string& name : ChainOf(stacks, i)) change.add_chain(std::move(name));
    if (!is_new) change.set_bytes_before(was.bytes());
    change.set_unbounded_before(was.unbounded());
  }
  std::ranges::sort(*report.mutable_stacks(), std::greater(), [](const CallStack& stack) {
    return std::pair(stack.bytes(), std::string_view(stack.name()));
  });
}

}  // namespace

Report RecordBuild(const Survey& build, bool with_functions) {
  Report report;
  report.set_report_version(kReportVersion);
  std::vector<Finding> warnings;
  warnings.reserve(build.warnings.size());
  for (const std::string& warning : build.warnings)
    warnings.push_back({Finding::kWarning, "gate/object", warning});
  AddProblems(warnings, report);
  AddProblems(build.over_budget, report);
  report.mutable_missing_facts()->Add(build.missing_facts.begin(), build.missing_facts.end());
  report.mutable_sizes()->Add(build.sizes.begin(), build.sizes.end());
  report.mutable_stacks()->Add(build.stacks.begin(), build.stacks.end());
  if (!with_functions) return report;
  AddProblems(DiagnosticsOf(build.modules), report);
  for (const Module& module : build.modules) {
    for (const v1::FunctionStatistics& figures : module.reply.statistics().functions())
      *AddFunction(module, figures, report).mutable_figures() = figures;
  }
  return report;
}

Report RecordDiff(const Pair<const Survey*>& builds, const Comparison& comparison,
                  const std::vector<Whole>& sizes, const std::vector<Finding>& findings) {
  Report report;
  report.set_report_version(kReportVersion);
  report.set_passed(std::ranges::count(findings, Finding::kError, &Finding::level) == 0);
  report.set_verdict(Verdict(comparison, sizes, findings));
  AddProblems(findings, report);
  report.mutable_sizes()->Add(sizes.begin(), sizes.end());
  for (const auto& pair : comparison.functions) {
    if (!HasChanged(pair)) continue;
    const Function& latest = pair.after ? pair.after : pair.before;
    FunctionRow& row = AddFunction(*latest.module, *latest.figures, report);
    if (pair.after) *row.mutable_figures() = *pair.after.figures;
    if (pair.before) *row.mutable_before() = *pair.before.figures;
  }
  AddChangedStacks(builds, report);
  return report;
}

}  // namespace kiln::report
