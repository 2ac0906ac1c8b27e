#include "client/report/findings.h"

#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"

namespace kiln::report {
namespace {

Finding::Level LevelOf(const v1::Diagnostic& diagnostic) {
  if (diagnostic.severity() == v1::Diagnostic::ERROR) return Finding::kError;
  return diagnostic.severity() == v1::Diagnostic::WARNING ? Finding::kWarning : Finding::kNote;
}

template <typename Located>
Finding At(const Module& module, const Located& located, Finding::Level level,
           const std::string& rule) {
  return {.level = level,
          .rule = rule,
          .message = located.message(),
          .module = &module,
          .function = located.function(),
          .file = located.file(),
          .line = located.line()};
}

}  // namespace

const char* LevelName(Finding::Level level) {
  return level == Finding::kError ? "error" : level == Finding::kWarning ? "warning" : "note";
}

std::string PlaceOf(const Finding& finding) {
  if (finding.file.empty()) return finding.module ? finding.module->reply.module_name() : "";
  return finding.line > 0 ? absl::StrCat(finding.file, ":", finding.line) : finding.file;
}

std::vector<Finding> DiagnosticsOf(const std::vector<Module>& modules) {
  std::vector<Finding> findings;
  for (const Module& module : modules) {
    for (const v1::Diagnostic& diagnostic : module.reply.diagnostics())
      findings.push_back(At(module, diagnostic, LevelOf(diagnostic), "compile/diagnostic"));
  }
  return findings;
}

std::vector<Finding> SpillingKernelsOf(const std::vector<Module>& modules) {
  std::vector<Finding> findings;
  for (const Module& module : modules) {
    for (const v1::FunctionStatistics& kernel : module.reply.statistics().functions()) {
      if (Spills(kernel) == 0) continue;
      findings.push_back({.level = Finding::kWarning,
                          .rule = "kernel/spills",
                          .message = absl::StrCat("spills ", Count(kernel.vgpr_spills(), "VGPR"),
                                                  " and ", Count(kernel.sgpr_spills(), "SGPR"),
                                                  " on ", TargetName(module.reply)),
                          .module = &module,
                          .function = kernel.name(),
                          .file = kernel.file(),
                          .line = kernel.line()});
    }
  }
  return findings;
}

std::vector<Finding> RemarksOf(const std::vector<Module>& modules) {
  std::array<std::vector<Finding>, 3> ranks;
  std::set<std::array<std::string, 3>> seen;
  for (const Module& module : modules) {
    for (const v1::Remark& remark : module.reply.remarks()) {
      const std::string pass = remark.pass().empty() ? "pragma" : remark.pass();
      Finding finding = At(module, remark, Finding::kNote, pass + "/" + remark.name());
      finding.message = PlainMessage(remark);
      // A line that is inlined in many places says the same in each.
      const std::string function = remark.line() > 0 ? "" : remark.function();
      if (!seen.insert({PlaceOf(finding), function, finding.message}).second) continue;
      const bool passed = remark.kind() == v1::Remark::PASSED;
      ranks[IsNotable(remark, module.reply.target()) ? (passed ? 1 : 0) : 2].push_back(
          std::move(finding));
    }
  }
  std::vector<Finding> findings;
  for (auto& rank : ranks) std::ranges::move(rank, std::back_inserter(findings));
  return findings;
}

}  // namespace kiln::report
