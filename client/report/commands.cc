#include "client/report/commands.h"

#include <algorithm>

#include "client/report/gate/gate.h"
#include "client/report/gate/program_gate.h"
#include "client/report/output/changes.h"
#include "client/report/output/page.h"
#include "client/report/output/records.h"
#include "client/report/output/sarif.h"
#include "client/report/output/summary.h"
#include "client/report/sizes.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/reply_text.h"
#include "proto/common/status.h"

namespace kiln::report {
namespace {

namespace fs = std::filesystem;

std::string FormatOf(const SharedFlags& flags) {
  if (!flags.format.empty()) return flags.format;
  const fs::path extension = fs::path(flags.output).extension();
  if (extension == ".html" || extension == ".htm") return "html";
  if (extension == ".md") return "markdown";
  if (extension == ".sarif" || flags.output.ends_with(".sarif.json")) return "sarif";
  return extension == ".json" ? "json" : "text";
}

Document NewDocument(const SharedFlags& flags) {
  return {FormatOf(flags) == "markdown" ? Document::kMarkdown : Document::kTerminal, flags.rows};
}

ExitStatus Fail(const absl::Status& status, ExitStatus exit_status = kFailed) {
  PrintError("kiln", status);
  return exit_status;
}

absl::Status CheckOutput(const SharedFlags& flags, std::vector<std::string> inputs) {
  inputs.push_back(flags.budget.value_or(""));
  for (const std::string& input : inputs) {
    if (std::error_code error; fs::equivalent(input, flags.output, error))
      return absl::InvalidArgumentError("'" + input + "' is an input; name another path with -o");
  }
  return absl::OkStatus();
}

absl::StatusOr<Budget> BudgetOf(const SharedFlags& flags) {
  Budget budget;
  if (flags.launch_size > 0 || flags.dynamic_lds_bytes > 0) {
    Rule& launch = *budget.add_function();
    if (flags.launch_size > 0) launch.set_launch_size(flags.launch_size);
    if (flags.dynamic_lds_bytes > 0) launch.set_dynamic_lds_bytes(flags.dynamic_lds_bytes);
  }
  if (!flags.budget) return budget;
  ASSIGN_OR_RETURN(const Budget own, ReadBudget(*flags.budget));
  budget.MergeFrom(own);
  return budget;
}

absl::StatusOr<Survey> SurveyOf(const std::vector<std::string>& paths, const Budget& budget) {
  ASSIGN_OR_RETURN(Build build, ReadBuild(paths));
  return Survey(std::move(build), budget);
}

std::vector<Finding> JudgeAll(const Pair<const Survey*>& builds, const Comparison& comparison,
                              const std::vector<Whole>& sizes, const Budget& budget) {
  std::vector<Finding> findings = Judge(comparison, budget);
  std::ranges::move(JudgePrograms(builds, sizes, budget), std::back_inserter(findings));
  return findings;
}

void WarnOfBudget(Survey& build, const Budget& budget) {
  for (Finding& finding : JudgeAll({&build, &build}, Compare(build.modules, build.modules),
                                   CompareSizes(build.sizes, build.sizes), budget)) {
    if (!finding.rule.starts_with("budget/") && finding.rule != "gate/idle_rule") continue;
    finding.level = Finding::kWarning;
    build.over_budget.push_back(std::move(finding));
  }
}

absl::StatusOr<std::string> MakeReport(const std::vector<std::string>& paths,
                                       const SharedFlags& flags) {
  ASSIGN_OR_RETURN(const Budget budget, BudgetOf(flags));
  ASSIGN_OR_RETURN(Survey build, SurveyOf(paths, budget));
  if (flags.budget) WarnOfBudget(build, budget);
  SourceFiles sources(flags.source_roots);
  const std::string format = FormatOf(flags);
  if (format == "html")
    return FormatPage(build, nullptr, sources, {!flags.no_source, flags.assembly});
  if (format == "json")
    return FormatJson(RecordBuild(build, /*with_functions=*/true), /*one_line=*/true);
  if (format == "sarif") {
    std::vector<Finding> findings = build.over_budget;
    for (const auto gather : {DiagnosticsOf, SpillingKernelsOf, RemarksOf})
      std::ranges::move(gather(build.modules), std::back_inserter(findings));
    return FormatSarif(std::move(findings), sources, paths.front());
  }
  Document document = NewDocument(flags);
  Summarize(build, document);
  return document.text();
}

// Whether the new build passes.
absl::StatusOr<bool> Diff(const std::string& old_path, const std::string& new_path,
                          const SharedFlags& flags) {
  ASSIGN_OR_RETURN(const Budget budget, BudgetOf(flags));
  ASSIGN_OR_RETURN(const Survey before, SurveyOf({old_path}, budget));
  ASSIGN_OR_RETURN(const Survey after, SurveyOf({new_path}, budget));
  const Comparison comparison = Compare(before.modules, after.modules);
  const std::vector<Whole> sizes = CompareSizes(before.sizes, after.sizes);
  std::vector<Finding> findings = JudgeAll({&before, &after}, comparison, sizes, budget);
  const Report diff = RecordDiff({&before, &after}, comparison, sizes, findings);

  SourceFiles sources(flags.source_roots);
  const std::string format = FormatOf(flags);
  absl::StatusOr<std::string> text;
  if (format == "html") {
    text = FormatPage(after, &diff, sources, {!flags.no_source, flags.assembly});
  } else if (format == "json") {
    text = FormatJson(diff, /*one_line=*/true);
  } else if (format == "sarif") {
    text = FormatSarif(std::move(findings), sources, flags.budget.value_or(new_path));
  } else {
    Document document = NewDocument(flags);
    DescribeChanges(comparison, diff, document);
    text = document.text();
  }
  RETURN_IF_ERROR(text.ok() ? WriteFile(flags.output, *text) : text.status());
  // A build's log should say why it failed, wherever the details went.
  if (!diff.passed() && (flags.output != "-" || format != "text")) {
    Document for_log(Document::kTerminal, flags.rows);
    DescribeChanges(comparison, diff, for_log);
    std::fputs(for_log.text().c_str(), stderr);
  }
  return diff.passed();
}

}  // namespace

ExitStatus RunReport(const std::vector<std::string>& paths, const SharedFlags& flags) {
  if (const absl::Status usage = CheckOutput(flags, paths); !usage.ok())
    return Fail(usage, kWrongUsage);
  const absl::StatusOr<std::string> text = MakeReport(paths, flags);
  const absl::Status status = text.ok() ? WriteFile(flags.output, *text) : text.status();
  return status.ok() ? kDone : Fail(status);
}

ExitStatus RunDiff(const std::string& before, const std::string& after, const SharedFlags& flags) {
  if (const absl::Status usage = CheckOutput(flags, {before, after}); !usage.ok())
    return Fail(usage, kWrongUsage);
  const absl::StatusOr<bool> passed = Diff(before, after, flags);
  if (!passed.ok()) return Fail(passed.status());
  return *passed ? kDone : kFailed;
}

}  // namespace kiln::report
