#include "client/report/output/changes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/report/output/program_tables.h"
#include "client/support/function_text.h"

namespace kiln::report {
namespace {

using absl::StrCat;

struct Figure {
  const char* title;
  uint64_t (*of)(const Function&);
  // Whether a dynamic stack adds to it.
  bool may_grow = false;
};

template <auto kGetter>
uint64_t Get(const Function& function) {
  return (function.figures->*kGetter)();
}

using Figures = v1::FunctionStatistics;
constexpr Figure kCode = {"code", Get<&Figures::code_bytes>};
constexpr Figure kLoops = {"vectorised loops",
                           [](const Function& f) -> uint64_t { return f.vectorized_loops; }};
constexpr Figure kFunctionFigures[] = {kCode, {"stack", Get<&Figures::stack_bytes>, true}, kLoops};
constexpr Figure kKernelFigures[] = {{"occupancy", Get<&Figures::occupancy>},
                                     {"VGPRs", Get<&Figures::vgprs>},
                                     {"SGPRs", Get<&Figures::sgprs>},
                                     {"VGPR spills", Get<&Figures::vgpr_spills>},
                                     {"SGPR spills", Get<&Figures::sgpr_spills>},
                                     {"scratch", Get<&Figures::scratch_bytes>, true},
                                     {"LDS", Get<&Figures::lds_bytes>},
                                     kCode,
                                     kLoops};

absl::Span<const Figure> FiguresOf(bool kernels) {
  using Span = absl::Span<const Figure>;
  return kernels ? Span(kKernelFigures) : Span(kFunctionFigures);
}

const Function& Latest(const Pair<Function>& pair) { return pair.after ? pair.after : pair.before; }

int64_t CodeGrowth(const Pair<Function>& pair) {
  return static_cast<int64_t>(pair.after ? kCode.of(pair.after) : 0) -
         static_cast<int64_t>(pair.before ? kCode.of(pair.before) : 0);
}

// Empty if the figure is as it was.
std::string Cell(const Pair<Function>& pair, const Figure& figure) {
  const auto text = [&](const Function& function) {
    return StrCat(figure.of(function),
                  figure.may_grow && function.figures->dynamic_stack() ? "+" : "");
  };
  const std::string latest = text(Latest(pair));
  if (!pair.before || !pair.after) return latest == "0" ? "" : latest;
  const std::string earlier = text(pair.before);
  return earlier == latest ? "" : StrCat(earlier, " -> ", latest);
}

// The largest change in code first.
Table ChangeTable(const Comparison& comparison, bool kernels) {
  const absl::Span<const Figure> figures = FiguresOf(kernels);
  std::vector<std::pair<int64_t, std::vector<std::string>>> rows;
  for (const Pair<Function>& pair : comparison.functions) {
    const Function& latest = Latest(pair);
    if (latest.figures->kernel() != kernels) continue;
    std::vector<std::string> row = {!pair.before ? "added" : !pair.after ? "removed" : ""};
    for (const Figure& figure : figures) row.push_back(Cell(pair, figure));
    if (std::ranges::all_of(row, &std::string::empty)) continue;
    row.push_back(kernels ? TargetName(latest.module->reply) : "");
    row.push_back(comparison.modules.size() > 1 ? latest.module->reply.module_name() : "");
    row.push_back(Demangle(latest.figures->name()));
    rows.emplace_back(-std::abs(CodeGrowth(pair)), std::move(row));
  }
  std::ranges::sort(rows);

  Table table = {kernels ? "Kernels" : "Functions", {{"", Column::kWords}}};
  for (const Figure& figure : figures) table.columns.push_back({figure.title});
  table.columns.insert(table.columns.end(), {{"GPU", Column::kWords},
                                             {"module", Column::kVerbatim},
                                             {kernels ? "kernel" : "function", Column::kVerbatim}});
  for (auto& [order, row] : rows) table.rows.push_back(std::move(row));
  return table;
}

Table ProblemTable(const Report& diff, Finding::Level level) {
  Table table = {level == Finding::kError ? "Failures" : "Warnings",
                 {{"where", Column::kVerbatim},
                  {"function", Column::kVerbatim},
                  {"problem", Column::kVerbatim}}};
  for (const Problem& problem : diff.problems()) {
    if (problem.level() == LevelName(level))
      table.rows.push_back({problem.place(), problem.function(), problem.message()});
  }
  return table;
}

std::string Change(const char* name, uint64_t before, uint64_t after) {
  return absl::StrFormat(" %s: %d -> %d bytes (%+d).", name, before, after,
                         static_cast<int64_t>(after - before));
}

}  // namespace

bool HasChanged(const Pair<Function>& pair) {
  return !pair.before || !pair.after ||
         std::ranges::any_of(FiguresOf(pair.after.figures->kernel()),
                             [&](const Figure& figure) { return !Cell(pair, figure).empty(); });
}

std::string Verdict(const Comparison& comparison, const std::vector<Whole>& sizes,
                    const std::vector<Finding>& findings) {
  const size_t different = std::ranges::count_if(comparison.functions, HasChanged);
  const size_t added =
      std::ranges::count_if(comparison.functions, [](const auto& pair) { return !pair.before; });
  const size_t removed =
      std::ranges::count_if(comparison.functions, [](const auto& pair) { return !pair.after; });
  const size_t failures = std::ranges::count(findings, Finding::kError, &Finding::level);
  const Pair<uint64_t> code = TotalCodeBytes(comparison);
  std::string text = absl::StrFormat(
      "%s. Compared %s: %d changed; %d added, %d removed.%s",
      failures == 0 ? "Passed" : "Failed with " + Count(failures, "problem"),
      Count(comparison.functions.size() - added - removed, "function"), different - added - removed,
      added, removed, Change("Code", code.before, code.after));
  const bool are_several = std::ranges::count(sizes, false, &Whole::is_gpu) > 1;
  for (const Whole& whole : sizes) {
    if (whole.is_gpu() || !whole.has_before() || !whole.has_bytes() ||
        (are_several && whole.sections().empty()))
      continue;
    absl::StrAppend(&text, are_several ? " In " + whole.name() + ":" : "",
                    Change("Flash", whole.before().flash(), whole.bytes().flash()),
                    Change("RAM", whole.before().ram(), whole.bytes().ram()));
  }
  return text;
}

void DescribeChanges(const Comparison& comparison, const Report& diff, Document& document) {
  // A terminal shows the end of a text, and a pull request the start.
  const bool leads = document.style() == Document::kMarkdown;
  if (leads) document.AddParagraph(diff.verdict());
  if (leads) document.AddWholeTable(ProblemTable(diff, Finding::kError));
  document.AddTable(ChangeTable(comparison, /*kernels=*/true));
  document.AddTable(ChangeTable(comparison, /*kernels=*/false));
  for (const Whole& whole : diff.sizes()) AddSizeTables(whole, /*is_diff=*/true, document);
  document.AddTable(ChangedStackTable(diff, comparison.modules.size() > 1));
  document.AddTable(ProblemTable(diff, Finding::kWarning));
  if (leads) return;
  document.AddWholeTable(ProblemTable(diff, Finding::kError));
  document.AddParagraph(diff.verdict());
}

}  // namespace kiln::report
