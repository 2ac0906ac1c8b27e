#include "client/report/summary.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/report/findings.h"
#include "client/report/side_by_side.h"
#include "client/support/function_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

using absl::StrCat;

struct Entry {
  const v1::CompileResponse* reply;
  const v1::FunctionStatistics* figures;
};

// Spills, then scratch, then the least share of its GPU's waves, then the most code.
auto Urgency(const Entry& entry) {
  const v1::FunctionStatistics& f = *entry.figures;
  return std::tuple(Spills(f), f.scratch_bytes(), -ShareOfWaves(f), f.code_bytes(),
                    std::string_view(f.name()));
}

std::vector<Entry> ListFunctions(const std::vector<SavedReply>& replies, bool kernels) {
  std::vector<Entry> entries;
  for (const SavedReply& saved : replies) {
    for (const v1::FunctionStatistics& function : saved.reply.statistics().functions()) {
      if (function.kernel() == kernels) entries.push_back({&saved.reply, &function});
    }
  }
  std::ranges::sort(entries, std::greater(), Urgency);
  return entries;
}

std::string Advice(const v1::FunctionStatistics& kernel) {
  const std::string limits = FormatOccupancyLimits(kernel);
  return kernel.has_vgprs_for_more_waves() && kernel.occupancy_limits_size() == 1
             ? StrCat(limits, " (more at ", kernel.vgprs_for_more_waves(), ")")
             : limits;
}

Table KernelTable(const std::vector<Entry>& kernels, bool several_modules) {
  Table table = {"Kernels",
                 {{"GPU", Column::kWords},
                  {"VGPRs"},
                  {"SGPRs"},
                  {"spills"},
                  {"scratch"},
                  {"LDS"},
                  {"code"},
                  {"occupancy"},
                  {"limited by", Column::kWords},
                  {"module", Column::kVerbatim},
                  {"kernel", Column::kVerbatim}}};
  for (const auto& [reply, k] : kernels) {
    table.rows.push_back(
        {TargetName(*reply), StrCat(k->vgprs()), StrCat(k->sgprs()), StrCat(Spills(*k)),
         StrCat(k->scratch_bytes(), k->dynamic_stack() ? "+" : ""), StrCat(k->lds_bytes()),
         StrCat(k->code_bytes()), FormatOccupancy(*k), Advice(*k),
         several_modules ? reply->module_name() : "", Demangle(k->name())});
  }
  return table;
}

Table FunctionTable(const std::vector<Entry>& functions, bool several_modules) {
  Table table = {
      "Functions",
      {{"code"}, {"stack"}, {"module", Column::kVerbatim}, {"function", Column::kVerbatim}}};
  for (const auto& [reply, f] : functions) {
    table.rows.push_back({StrCat(f->code_bytes()), FormatStack(*f),
                          several_modules ? reply->module_name() : "", Demangle(f->name())});
  }
  return table;
}

Table GpuTable(const SideBySide& kernels) {
  Table table = {"Side by side: occupancy, VGPRs and spills", {}};
  for (const std::string& gpu : kernels.gpus) table.columns.push_back({gpu, Column::kWords});
  table.columns.push_back({"kernel", Column::kVerbatim});
  for (const auto& on_gpus : kernels.rows) {
    std::vector<std::string>& row = table.rows.emplace_back();
    std::string name;
    for (const v1::FunctionStatistics* k : on_gpus) {
      std::string& cell = row.emplace_back();
      if (k == nullptr) continue;
      cell = StrCat(FormatOccupancy(*k), ", ", Count(k->vgprs(), "VGPR"),
                    Spills(*k) > 0 ? ", " + Count(Spills(*k), "spill") : "");
      name = k->name();
    }
    row.push_back(Demangle(name));
  }
  return table;
}

Table PassTable(const std::vector<SavedReply>& replies) {
  constexpr double kBarWidth = 20;
  std::map<std::string, double> seconds;
  for (const SavedReply& saved : replies) {
    for (const auto& pass : saved.reply.statistics().passes()) {
      if (pass.seconds() > 0) seconds[pass.name()] += pass.seconds();
    }
  }
  std::vector<std::pair<std::string, double>> passes(seconds.begin(), seconds.end());
  std::ranges::sort(passes, std::greater(), [](const auto& pass) { return pass.second; });
  Table table = {"Time by pass", {{"ms"}, {"", Column::kWords}, {"pass", Column::kVerbatim}}};
  for (const auto& [name, time] : passes) {
    std::string bar;
    for (int i = 0; i + 0.5 < kBarWidth * time / passes.front().second; ++i) bar += "█";
    table.rows.push_back({absl::StrFormat("%.1f", time * 1e3), bar, name});
  }
  return table;
}

Table FindingTable(const char* title, const std::vector<Finding>& findings, bool with_levels) {
  Table table = {title,
                 {{"", Column::kWords},
                  {"where", Column::kVerbatim},
                  {"function", Column::kVerbatim},
                  {"message", Column::kVerbatim}}};
  for (const Finding& finding : findings) {
    table.rows.push_back({with_levels ? LevelName(finding.level) : "", PlaceOf(finding),
                          WithoutParameters(Demangle(finding.function)), finding.message});
  }
  return table;
}

}  // namespace

void Summarize(const std::vector<SavedReply>& replies, Document& document) {
  const std::vector<Entry> kernels = ListFunctions(replies, /*kernels=*/true);
  const std::vector<Entry> functions = ListFunctions(replies, /*kernels=*/false);
  uint64_t code_bytes = 0;
  uint64_t failed = 0;
  uint64_t remarks_dropped = 0;
  bool several_modules = false;
  for (const SavedReply& saved : replies) {
    for (const auto& f : saved.reply.statistics().functions()) code_bytes += f.code_bytes();
    failed += saved.reply.outcome() != v1::CompileResponse::COMPILED;
    remarks_dropped += saved.reply.remarks_dropped();
    several_modules |= saved.reply.module_name() != replies.front().reply.module_name();
  }
  document.AddParagraph(StrCat(Count(replies.size(), "module"), ": ",
                               kernels.empty() ? "" : Count(kernels.size(), "kernel") + ", ",
                               Count(functions.size(), "function"), ", ", FormatBytes(code_bytes),
                               " of code.",
                               failed > 0 ? StrCat(" ", failed, " did not compile.") : ""));
  document.AddTable(FindingTable("Diagnostics", DiagnosticsOf(replies), /*with_levels=*/true));
  document.AddTable(KernelTable(kernels, several_modules));
  document.AddTable(GpuTable(LineUpKernels(replies)));
  document.AddTable(FunctionTable(functions, several_modules));
  document.AddTable(PassTable(replies));
  document.AddTable(FindingTable("Remarks", RemarksOf(replies), /*with_levels=*/false));
  if (remarks_dropped > 0)
    document.AddParagraph(StrCat("The compile dropped ", Count(remarks_dropped, "remark"),
                                 "; raise --max-remarks to keep them."));
}

}  // namespace kiln::report
