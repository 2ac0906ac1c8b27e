#include "client/report/output/summary.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/report/findings.h"
#include "client/report/output/program_tables.h"
#include "client/report/output/side_by_side.h"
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

std::vector<Entry> ListFunctions(const std::vector<Module>& modules, bool kernels) {
  std::vector<Entry> entries;
  for (const Module& module : modules) {
    for (const v1::FunctionStatistics& function : module.reply.statistics().functions()) {
      if (function.kernel() == kernels) entries.push_back({&module.reply, &function});
    }
  }
  std::ranges::sort(entries, std::greater(), Urgency);
  return entries;
}

std::string Advice(const v1::FunctionStatistics& kernel) {
  std::string limits = FormatOccupancyLimits(kernel);
  if (kernel.has_max_occupancy() && kernel.occupancy() == 0)
    return limits + ": it cannot be launched so";
  if (!kernel.has_vgprs_for_more_waves()) return limits;
  return StrCat(limits, " (more at ", kernel.vgprs_for_more_waves(),
                kernel.occupancy_limits_size() > 1 ? " VGPRs, with the rest eased)" : ")");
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

Table ScratchTable(const std::vector<Entry>& kernels) {
  Table table = {
      "Variables in scratch",
      {{"GPU", Column::kWords}, {"kernel", Column::kVerbatim}, {"variables", Column::kVerbatim}}};
  for (const auto& [reply, k] : kernels) {
    if (k->scratch_variables().empty()) continue;
    table.rows.push_back(
        {TargetName(*reply), WithoutParameters(Demangle(k->name())), FormatScratchVariables(*k)});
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
  for (const auto& [on_gpus, source] : kernels.rows) {
    std::vector<std::string>& row = table.rows.emplace_back();
    std::string name;
    for (const v1::FunctionStatistics* k : on_gpus) {
      std::string& cell = row.emplace_back();
      if (k == nullptr) continue;
      cell = StrCat(FormatOccupancy(*k), ", ", Count(k->vgprs(), "VGPR"),
                    Spills(*k) > 0 ? ", " + Count(Spills(*k), "spill") : "");
      name = k->name();
    }
    row.push_back(Demangle(name) + (source.empty() ? "" : " in " + source));
  }
  return table;
}

Table PassTable(const std::vector<Module>& modules) {
  constexpr double kBarWidth = 20;
  std::map<std::string, double> seconds;
  for (const Module& module : modules) {
    for (const auto& pass : module.reply.statistics().passes()) {
      if (pass.seconds() > 0) seconds[pass.name()] += pass.seconds();
    }
  }
  std::vector<std::pair<std::string, double>> passes(seconds.begin(), seconds.end());
  std::ranges::sort(passes, std::greater(), [](const auto& pass) { return pass.second; });
  const size_t untimed = std::ranges::count_if(
      modules, [](const Module& module) { return module.reply.statistics().passes().empty(); });
  Table table = {
      StrCat("Time by pass", untimed > 0 ? ", without " + Count(untimed, "untimed module") : ""),
      {{"ms"}, {"", Column::kWords}, {"pass", Column::kVerbatim}}};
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

void Summarize(const Survey& build, Document& document) {
  const std::vector<Module>& modules = build.modules;
  const std::vector<Entry> kernels = ListFunctions(modules, /*kernels=*/true);
  const std::vector<Entry> functions = ListFunctions(modules, /*kernels=*/false);
  uint64_t code_bytes = 0;
  uint64_t failed = 0;
  uint64_t remarks_dropped = 0;
  bool several_modules = false;
  for (const Module& module : modules) {
    for (const auto& f : module.reply.statistics().functions()) code_bytes += f.code_bytes();
    failed += module.reply.outcome() != v1::CompileResponse::COMPILED;
    remarks_dropped += module.reply.remarks_dropped();
    several_modules |= module.reply.module_name() != modules.front().reply.module_name();
  }
  document.AddParagraph(StrCat(Count(modules.size(), "module"), ": ",
                               kernels.empty() ? "" : Count(kernels.size(), "kernel") + ", ",
                               Count(functions.size(), "function"), ", ", FormatBytes(code_bytes),
                               " of code", IsBeforeLinking(modules) ? ", before linking." : ".",
                               failed > 0 ? StrCat(" ", failed, " did not compile.") : ""));
  for (const std::string& warning : build.warnings)
    document.AddParagraph("Warning: " + warning + ".");
  if (const size_t count = std::ranges::count_if(modules, &Module::is_bitcode); count > 0)
    document.AddParagraph(
        StrCat("Not measured, since they are bitcode: ", Count(count, "module"), "."));
  for (const Module& module : modules) {
    if (module.contents && module.is_image() && module.contents->frames.empty()) {
      document.AddParagraph(StrCat(module.reply.module_name(),
                                   " names no function; use it as it was before it was stripped."));
    }
  }
  document.AddTable(FindingTable("Against the budget", build.over_budget, /*with_levels=*/false));
  document.AddTable(FindingTable("Diagnostics", DiagnosticsOf(modules), /*with_levels=*/true));
  document.AddTable(KernelTable(kernels, several_modules));
  document.AddTable(GpuTable(LineUpKernels(modules)));
  document.AddTable(ScratchTable(kernels));
  for (const Whole& whole : build.sizes) AddSizeTables(whole, /*is_diff=*/false, document);
  document.AddTable(StackTable(build.stacks, several_modules));
  document.AddTable(MissingFactTable(build.missing_facts));
  Table function_table = FunctionTable(functions, several_modules);
  if (IsBeforeLinking(modules)) function_table.title += ", before the linker shrinks or drops them";
  document.AddTable(std::move(function_table));
  document.AddTable(PassTable(modules));
  document.AddTable(FindingTable("Remarks", RemarksOf(modules), /*with_levels=*/false));
  if (remarks_dropped > 0)
    document.AddParagraph(StrCat("The compile dropped ", Count(remarks_dropped, "remark"),
                                 "; raise --max-remarks to keep them."));
}

}  // namespace kiln::report
