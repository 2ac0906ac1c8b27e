#include "client/kiln-lsp/presentation.h"

#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/kiln-lsp/assembly_lines.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "client/support/targets.h"
#include "llvm/ADT/StringExtras.h"
#include "proto/common/text.h"

namespace kiln::lsp {
namespace {

using absl::StrCat;
using llvm::json::Array;
using llvm::json::Object;
using llvm::lsp::DiagnosticSeverity;
using Figures = v1::FunctionStatistics;

Object Diagnostic(const llvm::lsp::Range& range, DiagnosticSeverity severity, std::string message) {
  return Object{{"range", range},
                {"severity", static_cast<int>(severity)},
                {"source", "kiln"},
                {"message", std::move(message)}};
}

// The assembler knows no source lines, but quotes the one that it rejects.
uint32_t FindQuotedLine(const SourceText& text, llvm::StringRef message) {
  const llvm::StringRef quoted = message.rsplit("\n    ").second;
  const uint32_t line = text.FindLine(quoted);
  return line > 0 ? line : text.FindLine(llvm::getToken(quoted).first);
}

Object Present(const Analysis& analysis, const v1::Diagnostic& diagnostic) {
  const auto severity = diagnostic.severity() == v1::Diagnostic::ERROR ? DiagnosticSeverity::Error
                        : diagnostic.severity() == v1::Diagnostic::WARNING
                            ? DiagnosticSeverity::Warning
                            : DiagnosticSeverity::Information;
  if (diagnostic.file() == analysis.file) {
    return Diagnostic(analysis.text->RangeAt(diagnostic.line(), diagnostic.column()), severity,
                      diagnostic.message());
  }
  std::string message;
  if (!diagnostic.file().empty()) message = StrCat(diagnostic.file(), ":", diagnostic.line(), ": ");
  if (!diagnostic.function().empty())
    message += "in function '" + ToUtf8(Demangle(diagnostic.function())) + "': ";
  return Diagnostic(analysis.text->RangeAt(FindQuotedLine(*analysis.text, diagnostic.message()), 0),
                    severity, message + diagnostic.message());
}

// Those in this file that `wanted` accepts, once each, although a line may be inlined in many
// places.
std::vector<const v1::Remark*> RemarksHere(const Analysis& analysis,
                                           llvm::function_ref<bool(const v1::Remark&)> wanted) {
  std::vector<const v1::Remark*> remarks;
  std::set<std::pair<uint32_t, std::string_view>> seen;
  for (const v1::Remark& remark : analysis.reply.remarks()) {
    if (remark.file() == analysis.file && remark.line() > 0 && wanted(remark) &&
        seen.emplace(remark.line(), remark.message()).second) {
      remarks.push_back(&remark);
    }
  }
  return remarks;
}

bool IsAlwaysShown(const v1::Remark& remark, const Analysis& analysis, const Settings& settings) {
  return !settings.remarks.empty() || IsNotable(remark, analysis.reply.target());
}

using Reason = std::pair<std::string_view, std::string_view>;

// Lines move, so a loop cannot be followed through an edit. But a function that now has fewer
// vectorised loops has more of some reason. Each is a function and a message.
std::set<Reason> WhyLoopsWereLost(const v1::CompileResponse& now,
                                  const v1::CompileResponse& saved) {
  std::map<Reason, int> growth;
  for (const auto& [reply, step] : {std::pair(&now, 1), std::pair(&saved, -1)}) {
    for (const v1::Remark& remark : reply->remarks()) {
      if (SaysWhyNotVectorized(remark)) growth[{remark.function(), remark.message()}] += step;
    }
  }
  auto loops = CountVectorizedLoops(now);
  auto saved_loops = CountVectorizedLoops(saved);
  std::set<Reason> reasons;
  for (const auto& [reason, more] : growth) {
    if (more > 0 && loops[reason.first] < saved_loops[reason.first]) reasons.insert(reason);
  }
  return reasons;
}

std::string HintLabel(const v1::Remark& remark) {
  constexpr size_t kMaxBytes = 60;
  for (const v1::Remark::Argument& argument : remark.arguments()) {
    if (argument.key() == "VectorizationFactor") return "vectorized: " + argument.value();
    if (argument.key() == "UnrollCount") return "unrolled: " + argument.value();
  }
  return Abbreviate(PlainMessage(remark), kMaxBytes);
}

// " (+8)", or nothing.
std::string Change(uint64_t now, uint64_t saved) {
  return now == saved ? "" : absl::StrFormat(" (%+d)", static_cast<int64_t>(now - saved));
}

std::string LensTitle(const Figures& now, const Figures& saved, const std::string& gpu) {
  const auto figure = [&](const char* name, uint32_t (Figures::*get)() const, const char* unit) {
    return StrCat(name, " ", (now.*get)(), unit, Change((now.*get)(), (saved.*get)()));
  };
  const std::string code = figure("code", &Figures::code_bytes, " B");
  if (!now.kernel() && now.dynamic_stack())
    return StrCat(code, " · stack ", now.stack_bytes(), "+ B, with no bound");
  if (!now.kernel()) return StrCat(code, " · ", figure("stack", &Figures::stack_bytes, " B"));
  const std::string limits = FormatOccupancyLimits(now);
  return llvm::join_items(
      " · ",
      StrCat("occupancy ", FormatOccupancy(now), Change(now.occupancy(), saved.occupancy()),
             limits.empty() ? "" : ", limited by " + limits),
      figure("VGPRs", &Figures::vgprs, ""), figure("SGPRs", &Figures::sgprs, ""),
      StrCat("spills ", Spills(now), Change(Spills(now), Spills(saved))),
      figure("scratch", &Figures::scratch_bytes, now.dynamic_stack() ? "+ B" : " B"),
      figure("LDS", &Figures::lds_bytes, " B"), code, gpu);
}

// By each function's present name. The instances of a template whose arguments have changed are
// paired in order, if there are as many as before.
std::map<std::string_view, const Figures*> FindEarlier(const v1::Statistics& now,
                                                       const v1::Statistics& saved) {
  std::map<std::string_view, const Figures*> unpaired;
  for (const Figures& function : saved.functions()) unpaired[function.name()] = &function;
  std::map<std::string_view, const Figures*> earlier;
  std::map<std::string, std::array<std::vector<const Figures*>, 2>> instances;
  for (const Figures& function : now.functions()) {
    if (auto same = unpaired.extract(function.name())) {
      earlier.insert(std::move(same));
    } else {
      instances[TemplateName(function.name())][0].push_back(&function);
    }
  }
  for (const Figures& function : saved.functions()) {
    if (unpaired.contains(function.name()))
      instances[TemplateName(function.name())][1].push_back(&function);
  }
  for (const auto& [name, both] : instances) {
    if (both[0].size() != both[1].size()) continue;
    for (const auto& [present, past] : llvm::zip_equal(both[0], both[1]))
      earlier[present->name()] = past;
  }
  return earlier;
}

const char* CommentOf(const Analysis& analysis) {
  const TargetFamily* family = FindTarget(analysis.reply.target().triple());
  return family != nullptr ? family->comment : "";
}

}  // namespace

Array DiagnosticsOf(const Analysis& analysis, const v1::CompileResponse& saved,
                    const Settings& settings, bool with_hints) {
  Array diagnostics;
  if (!analysis.status.ok()) {
    diagnostics.push_back(Diagnostic(analysis.text->RangeAt(1, 0), DiagnosticSeverity::Warning,
                                     ToUtf8(std::string(analysis.status.message()))));
  }
  for (const v1::Diagnostic& diagnostic : analysis.reply.diagnostics()) {
    // clang warns of its own copy of every OpenCL kernel that has a local array.
    if (diagnostic.severity() == v1::Diagnostic::WARNING && IsKernelBody(diagnostic.function()))
      continue;
    diagnostics.push_back(Present(analysis, diagnostic));
  }
  for (const Figures& kernel : analysis.reply.statistics().functions()) {
    if (kernel.scratch_variables().empty() || kernel.file() != analysis.file) continue;
    Object note =
        Diagnostic(analysis.text->RangeAt(kernel.line(), 0), DiagnosticSeverity::Information,
                   "in scratch: " + FormatScratchVariables(kernel));
    note["code"] = "scratch";
    diagnostics.push_back(std::move(note));
  }
  const std::set<Reason> losses = WhyLoopsWereLost(analysis.reply, saved);
  const auto is_loss = [&](const v1::Remark& r) {
    return losses.contains({r.function(), r.message()});
  };
  const auto wanted = [&](const v1::Remark& r) {
    return is_loss(r) || IsAlwaysShown(r, analysis, settings);
  };
  for (const v1::Remark* remark : RemarksHere(analysis, wanted)) {
    const bool is_hint = remark->kind() == v1::Remark::PASSED;
    if (is_hint && !with_hints) continue;
    const auto severity = is_loss(*remark) ? DiagnosticSeverity::Warning
                          : is_hint        ? DiagnosticSeverity::Hint
                                           : DiagnosticSeverity::Information;
    Object diagnostic = Diagnostic(analysis.text->RangeAt(remark->line(), remark->column()),
                                   severity, PlainMessage(*remark));
    if (!remark->pass().empty()) diagnostic["code"] = remark->pass();
    diagnostics.push_back(std::move(diagnostic));
  }
  return diagnostics;
}

Array InlayHintsOf(const Analysis& analysis, const Settings& settings,
                   const llvm::lsp::Range& range) {
  Array hints;
  const auto wanted = [&](const v1::Remark& r) { return IsAlwaysShown(r, analysis, settings); };
  for (const v1::Remark* remark : RemarksHere(analysis, wanted)) {
    const llvm::lsp::Position end = analysis.text->RangeAt(remark->line(), 0).end;
    if (remark->kind() != v1::Remark::PASSED || end.line < range.start.line ||
        end.line > range.end.line)
      continue;
    hints.push_back(Object{{"position", end},
                           {"label", HintLabel(*remark)},
                           {"tooltip", PlainMessage(*remark)},
                           {"paddingLeft", true}});
  }
  return hints;
}

Array LensesOf(const Analysis& analysis, const v1::CompileResponse& saved, const std::string& uri) {
  constexpr size_t kMaxNameBytes = 60;
  const auto before = FindEarlier(analysis.reply.statistics(), saved.statistics());
  std::map<uint32_t, std::vector<const Figures*>> by_line;
  for (const Figures& function : analysis.reply.statistics().functions()) {
    if (function.file() == analysis.file && function.line() > 0 && !IsKernelBody(function.name()))
      by_line[function.line()].push_back(&function);
  }
  auto loops = CountVectorizedLoops(analysis.reply);
  auto saved_loops = CountVectorizedLoops(saved);

  Array lenses;
  for (const auto& [line, functions] : by_line) {
    for (const Figures* function : functions) {
      const auto earlier = before.find(function->name());
      std::string title =
          LensTitle(*function, earlier == before.end() ? *function : *earlier->second,
                    analysis.reply.target().cpu());
      const uint32_t now = loops[function->name()];
      const uint32_t then = earlier == before.end() ? now : saved_loops[earlier->second->name()];
      if (now + then > 0) title += StrCat(" · vectorised loops ", now, Change(now, then));
      // A template's line has one function for each instantiation.
      if (functions.size() > 1)
        title.insert(
            0, Abbreviate(WithoutParameters(Demangle(function->name())), kMaxNameBytes) + ": ");
      lenses.push_back(Object{{"range", analysis.text->RangeAt(line, 0)},
                              {"command", Object{{"title", std::move(title)},
                                                 {"command", kShowAssembly},
                                                 {"arguments", Array{uri, function->name()}}}}});
    }
  }
  return lenses;
}

llvm::json::Value HoverOf(const Analysis& analysis, const llvm::lsp::Position& position,
                          bool as_markdown) {
  constexpr size_t kMaxLines = 60;
  if (analysis.reply.outputs().empty()) return nullptr;
  std::vector<FunctionPart> parts =
      InstructionsOfLine(analysis.reply.outputs(0).data(), analysis.file, position.line + 1);
  const auto is_body = [](const FunctionPart& part) { return IsKernelBody(part.function); };
  if (!std::ranges::all_of(parts, is_body)) std::erase_if(parts, is_body);
  if (parts.empty()) return nullptr;

  const char* comment = CommentOf(analysis);
  std::vector<std::string> lines;
  for (const FunctionPart& part : parts) {
    lines.push_back(StrCat(comment, Count(part.instructions.size(), "instruction"), " in ",
                           Demangle(part.function)));
    llvm::append_range(lines, part.instructions);
  }
  if (const size_t count = lines.size(); count > kMaxLines) {
    lines.resize(kMaxLines);
    lines.push_back(StrCat(comment, "and ", Count(count - kMaxLines, "more line")));
  }
  const std::string text = ToUtf8(llvm::join(lines, "\n"));
  // No line starts with a backtick, so none can close the block.
  return Object{{"contents", Object{{"kind", as_markdown ? "markdown" : "plaintext"},
                                    {"value", as_markdown ? "```asm\n" + text + "\n```" : text}}}};
}

std::string ListingOf(const Analysis& analysis, const std::string& function) {
  if (analysis.reply.outputs().empty()) return "";
  const std::string body =
      AssemblyOfFunction(analysis.reply.outputs(0).data(), function, analysis.file,
                         analysis.text->text(), CommentOf(analysis));
  return body.empty() ? "" : StrCat(CommentOf(analysis), Demangle(function), "\n", body);
}

}  // namespace kiln::lsp
