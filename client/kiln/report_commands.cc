#include "client/kiln/report_commands.h"

#include <algorithm>

#include "client/kiln/console.h"
#include "client/report/changes.h"
#include "client/report/gate.h"
#include "client/report/objects.h"
#include "client/report/page.h"
#include "client/report/sarif.h"
#include "client/report/summary.h"
#include "client/support/files.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using report::Document;
using report::Finding;
using report::SavedReply;

std::string FormatOf(const OutputFlags& output) {
  if (!output.format.empty()) return output.format;
  const fs::path extension = fs::path(output.path).extension();
  if (extension == ".html" || extension == ".htm") return "html";
  if (extension == ".md") return "markdown";
  return extension == ".sarif" || output.path.ends_with(".sarif.json") ? "sarif" : "text";
}

Document NewDocument(const OutputFlags& output) {
  return {FormatOf(output) == "markdown" ? Document::kMarkdown : Document::kTerminal, output.rows};
}

absl::Status CheckOutput(const OutputFlags& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code error; fs::equivalent(input, output.path, error))
      return absl::InvalidArgumentError("'" + input + "' is an input; name another path with -o");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> MakeReport(const ReportFlags& flags) {
  std::vector<SavedReply> replies;
  for (const std::string& path : flags.replies) {
    ASSIGN_OR_RETURN(std::vector<SavedReply> more, report::ReadReplies(path));
    std::ranges::move(more, std::back_inserter(replies));
  }
  report::SourceFiles sources(flags.output.source_roots);
  if (FormatOf(flags.output) == "html") return FormatPage(replies, sources, !flags.no_source);
  if (FormatOf(flags.output) == "sarif") {
    std::vector<Finding> findings;
    for (const auto gather : {report::DiagnosticsOf, report::SpillingKernelsOf, report::RemarksOf})
      std::ranges::move(gather(replies), std::back_inserter(findings));
    return FormatSarif(findings, sources);
  }
  Document document = NewDocument(flags.output);
  Summarize(replies, document);
  return document.text();
}

// Whether the new build passes.
absl::StatusOr<bool> Diff(const DiffFlags& flags) {
  report::Budget budget;
  if (flags.budget) {
    ASSIGN_OR_RETURN(budget, report::ReadBudget(*flags.budget));
  }
  ASSIGN_OR_RETURN(const auto before, report::ReadReplies(flags.before));
  ASSIGN_OR_RETURN(const auto after, report::ReadReplies(flags.after));
  const report::Comparison comparison = Compare(before, after);
  std::vector<Finding> findings = CheckObjects(flags.after, after, budget, "new");
  if (flags.before != flags.after)
    std::ranges::move(CheckObjects(flags.before, before, budget, "old"),
                      std::back_inserter(findings));
  std::ranges::move(Judge(comparison, budget), std::back_inserter(findings));

  report::SourceFiles sources(flags.output.source_roots);
  Document document = NewDocument(flags.output);
  DescribeChanges(comparison, findings, document);
  RETURN_IF_ERROR(WriteFile(flags.output.path, FormatOf(flags.output) == "sarif"
                                                   ? FormatSarif(findings, sources)
                                                   : document.text()));
  const bool passed = std::ranges::count(findings, Finding::kError, &Finding::level) == 0;
  // A build's log should say why it failed, wherever the details went.
  if (!passed && (flags.output.path != "-" || FormatOf(flags.output) != "text")) {
    Document for_log(Document::kTerminal, flags.output.rows);
    DescribeChanges(comparison, findings, for_log);
    std::fputs(for_log.text().c_str(), stderr);
  }
  return passed;
}

}  // namespace

ExitStatus RunReport(const ReportFlags& flags) {
  if (Report(CheckOutput(flags.output, flags.replies)) != kDone) return kWrongUsage;
  const absl::StatusOr<std::string> text = MakeReport(flags);
  return Report(text.ok() ? WriteFile(flags.output.path, *text) : text.status());
}

ExitStatus RunDiff(const DiffFlags& flags) {
  const absl::Status usage =
      FormatOf(flags.output) == "html"
          ? absl::InvalidArgumentError("a diff has no HTML form; use text, markdown or sarif")
          : CheckOutput(flags.output, {flags.before, flags.after, flags.budget.value_or("")});
  if (Report(usage) != kDone) return kWrongUsage;
  const absl::StatusOr<bool> passed = Diff(flags);
  if (!passed.ok()) return Report(passed.status());
  return *passed ? kDone : kFailed;
}

}  // namespace kiln
