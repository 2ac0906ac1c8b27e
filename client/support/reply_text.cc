#include "client/support/reply_text.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/support/function_text.h"
#include "client/support/search_text.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

constexpr int kPassesShown = 20;

// "file:line:column", or as much of it as is known, or else the module's name.
template <typename Located>
std::string Position(const Located& located, const v1::CompileResponse& response) {
  if (located.file().empty()) return response.module_name();
  if (located.line() == 0) return located.file();
  return absl::StrCat(located.file(), ":", located.line(), ":", located.column());
}

const char* ClangFlag(v1::Remark::Kind kind) {
  if (kind == v1::Remark::PASSED) return "-Rpass";
  return kind == v1::Remark::MISSED ? "-Rpass-missed" : "-Rpass-analysis";
}

std::string PhaseName(v1::Phase phase) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(v1::Phase_Name(phase)), {{"_", " "}});
}

void AppendSummary(std::string& text, const v1::Statistics& statistics) {
  const char* separator = "  time     ";
  for (const auto& phase : statistics.phases()) {
    absl::StrAppendFormat(&text, "%s%s %.1f ms", std::exchange(separator, ", "),
                          PhaseName(phase.phase()), phase.seconds() * 1e3);
  }
  absl::StrAppend(&text, "\n  memory   ", FormatBytes(statistics.peak_memory_bytes()),
                  " at the peak\n");
  if (statistics.has_ir_after()) {
    const auto& before = statistics.ir_before();
    const auto& after = statistics.ir_after();
    absl::StrAppendFormat(&text,
                          "  IR       %d -> %d instructions, %d -> %d blocks, %d -> %d functions\n",
                          before.instructions(), after.instructions(), before.blocks(),
                          after.blocks(), before.functions(), after.functions());
  }
  for (const auto& [name, count] :
       std::map(statistics.counters().begin(), statistics.counters().end())) {
    absl::StrAppendFormat(&text, "  counter  %s %d\n", name, count);
  }
}

void AppendFunctions(std::string& text, const v1::Statistics& statistics) {
  std::string functions;
  std::string kernels;
  for (const v1::FunctionStatistics& f : statistics.functions()) {
    if (f.kernel()) {
      absl::StrAppendFormat(&kernels, "  %7d %6d %6d %7d %8s %6d %10d  %s\n", f.code_bytes(),
                            f.vgprs(), f.sgprs(), Spills(f),
                            absl::StrCat(f.scratch_bytes(), f.dynamic_stack() ? "+" : ""),
                            f.lds_bytes(), f.occupancy(), Demangle(f.name()));
    } else {
      absl::StrAppendFormat(&functions, "  %7d %6s  %s\n", f.code_bytes(), FormatStack(f),
                            Demangle(f.name()));
    }
  }
  if (!functions.empty()) absl::StrAppend(&text, "     code  stack  function\n", functions);
  if (!kernels.empty()) {
    absl::StrAppend(&text, "     code  VGPRs  SGPRs  spills  scratch    LDS  occupancy  kernel\n",
                    kernels);
  }
}

void AppendPasses(std::string& text, const v1::Statistics& statistics) {
  if (statistics.passes().empty()) return;
  text += "       ms  phase     pass\n";
  for (int i = 0; i < std::min(statistics.passes_size(), kPassesShown); ++i) {
    const auto& pass = statistics.passes(i);
    absl::StrAppendFormat(&text, "  %7.2f  %-8s  %s\n", pass.seconds() * 1e3,
                          PhaseName(pass.phase()), pass.name());
  }
  if (statistics.passes_size() > kPassesShown) {
    absl::StrAppend(&text, "  and ", statistics.passes_size() - kPassesShown,
                    " more; --json has them all\n");
  }
}

}  // namespace

std::string FormatDiagnostics(const v1::CompileResponse& response) {
  std::string text;
  for (const v1::Diagnostic& diagnostic : response.diagnostics()) {
    absl::StrAppend(&text, Position(diagnostic, response), ": ",
                    absl::AsciiStrToLower(v1::Diagnostic::Severity_Name(diagnostic.severity())),
                    ": ");
    if (!diagnostic.function().empty()) {
      absl::StrAppend(&text, "in function '", Demangle(diagnostic.function()), "': ");
    }
    absl::StrAppend(&text, diagnostic.message(), "\n");
  }
  return ForTerminal(text);
}

std::string FormatRemarks(const v1::CompileResponse& response) {
  std::string text;
  for (const v1::Remark& remark : response.remarks()) {
    absl::StrAppend(&text, Position(remark, response), ": remark: ", remark.message(), " [",
                    ClangFlag(remark.kind()), remark.pass().empty() ? "" : "=", remark.pass(),
                    "]\n");
  }
  if (response.remarks_dropped() > 0) {
    absl::StrAppend(&text, response.module_name(), ": note: ", response.remarks_dropped(),
                    " more remarks were dropped; narrow the filter, or raise --max-remarks\n");
  }
  return ForTerminal(text);
}

std::string FormatStatistics(const v1::CompileResponse& response) {
  const v1::Target& target = response.target();
  std::string text = absl::StrCat(response.module_name(), ": ", target.triple(), " ", target.cpu(),
                                  target.abi().empty() ? "" : " ", target.abi(),
                                  response.cache_hit() ? " (from the cache)" : "", "\n");
  if (const v1::Incremental& cut = response.incremental(); cut.units() > 0)
    absl::StrAppend(&text, "  units    ", cut.reused_units(), " of ", cut.units(), " reused\n");
  text += ListWinners(response.search());
  AppendSummary(text, response.statistics());
  AppendFunctions(text, response.statistics());
  AppendPasses(text, response.statistics());
  return ForTerminal(text);
}

std::string FormatJson(const google::protobuf::Message& message, bool one_line) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = !one_line;
  options.always_print_primitive_fields = true;
  std::string json;
  google::protobuf::util::MessageToJsonString(message, &json, options);
  return one_line ? json + "\n" : json;
}

}  // namespace kiln
