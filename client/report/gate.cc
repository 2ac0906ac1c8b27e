#include "client/report/gate.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "client/support/reply_files.h"

namespace kiln::report {
namespace {

using absl::StrCat;
using Figures = v1::FunctionStatistics;

constexpr char kRemarksRemedy[] = "; compile with --remarks loop-vectorize";

// What to say if code has grown by more than `percent`, or "".
std::string Overgrowth(const Pair<uint64_t>& bytes, double percent) {
  const auto before = static_cast<double>(bytes.before);
  const double growth = (static_cast<double>(bytes.after) - before) * 100;
  if (growth <= percent * before) return "";
  return absl::StrFormat("grew from %d to %d bytes (%+.2f%%), over the budget of %g%%",
                         bytes.before, bytes.after, growth / before, percent);
}

// Checks one function of the new build.
class FunctionJudge {
 public:
  FunctionJudge(const Pair<Function>& pair, const Rule& limits, std::vector<Finding>& findings)
      : before_(pair.before), after_(pair.after), limits_(limits), findings_(findings) {}

  void Run() {
    const Figures& now = *after_.figures;
    AtMost(Rule::kMaxCodeBytesFieldNumber, now.code_bytes(), "bytes of code");
    AtMost(Rule::kMaxStackBytesFieldNumber, now.stack_bytes(), "bytes of stack");
    if (before_ && limits_.has_max_code_growth_percent()) {
      const std::string growth = Overgrowth({before_.figures->code_bytes(), now.code_bytes()},
                                            limits_.max_code_growth_percent());
      if (!growth.empty()) Add("budget/max_code_growth_percent", growth);
    }
    CheckLoops();
    if (!now.kernel()) return;
    CheckKernelLimits(now);
    if (before_) {
      CheckNoWorse(*before_.figures, now);
    } else if (Spills(now) > 0 || now.scratch_bytes() > 0) {
      Add("kernel/new",
          StrCat("is new, with ", Count(Spills(now), "spill"), " and ", now.scratch_bytes(),
                 " bytes of scratch"),
          Finding::kWarning);
    }
  }

 private:
  void CheckKernelLimits(const Figures& now) {
    AtMost(Rule::kMaxVgprsFieldNumber, now.vgprs(), "VGPRs");
    AtMost(Rule::kMaxSgprsFieldNumber, now.sgprs(), "SGPRs");
    AtMost(Rule::kMaxLdsBytesFieldNumber, now.lds_bytes(), "bytes of LDS");
    AtMost(Rule::kMaxScratchBytesFieldNumber, now.scratch_bytes(), "bytes of scratch");
    AtMost(Rule::kMaxSpillsFieldNumber, Spills(now), "spills");
    if (now.occupancy() < limits_.min_occupancy()) {
      Add("budget/min_occupancy",
          StrCat("has occupancy ", now.occupancy(), ", under the budget of ",
                 limits_.min_occupancy(), WhyNoMoreWaves()));
    }
  }

  void CheckNoWorse(const Figures& was, const Figures& now) {
    if (!limits_.has_max_scratch_bytes() && now.scratch_bytes() > was.scratch_bytes()) {
      Add("kernel/scratch",
          StrCat("gained scratch: ", was.scratch_bytes(), " -> ", now.scratch_bytes(), " bytes"));
    }
    if (!limits_.allow_dynamic_stack() && now.dynamic_stack() && !was.dynamic_stack())
      Add("kernel/scratch", "gained scratch with no bound: it recurses or calls the unknown");
    if (!limits_.has_max_spills()) {
      for (const auto& [kind, from, to] :
           {std::tuple("VGPR", was.vgpr_spills(), now.vgpr_spills()),
            std::tuple("SGPR", was.sgpr_spills(), now.sgpr_spills())}) {
        if (to > from) Add("kernel/spills", StrCat("gained ", kind, " spills: ", from, " -> ", to));
      }
    }
    if (!limits_.has_min_occupancy() && now.occupancy() < was.occupancy()) {
      Add("kernel/occupancy",
          StrCat("lost occupancy: ", was.occupancy(), " -> ", now.occupancy(), WhyNoMoreWaves()));
    }
  }

  void CheckLoops() {
    const uint32_t loops = after_.vectorized_loops;
    if (loops < limits_.min_vectorized_loops()) {
      Add("budget/min_vectorized_loops",
          StrCat("has ", Count(loops, "vectorised loop"), ", under the budget of ",
                 limits_.min_vectorized_loops(), WhyNotVectorized()));
    } else if (limits_.keep_vectorized() && loops < before_.vectorized_loops) {
      Add("budget/keep_vectorized", StrCat("lost a vectorised loop: ", before_.vectorized_loops,
                                           " -> ", loops, WhyNotVectorized()));
    }
  }

  std::string WhyNoMoreWaves() const {
    const std::string limits = FormatOccupancyLimits(*after_.figures);
    return limits.empty() ? "" : ", limited by " + limits;
  }

  std::string WhyNotVectorized() const {
    const v1::CompileResponse& reply = after_.module->reply;
    if (reply.remarks_dropped() > 0) return "; remarks were dropped, so raise --max-remarks";
    for (const v1::Remark& remark : reply.remarks()) {
      if (remark.function() == after_.figures->name() && SaysWhyNotVectorized(remark))
        return StrCat("; ", remark.line() > 0 ? StrCat("line ", remark.line(), ": ") : "",
                      remark.message());
    }
    return reply.remarks().empty() ? StrCat("; the reply has no remarks", kRemarksRemedy) : "";
  }

  void AtMost(int field_number, uint64_t value, const char* unit) {
    const auto* field = Rule::descriptor()->FindFieldByNumber(field_number);
    if (!Rule::GetReflection()->HasField(limits_, field)) return;
    if (const uint32_t most = Rule::GetReflection()->GetUInt32(limits_, field); value > most)
      Add("budget/" + field->name(),
          StrCat("has ", value, " ", unit, ", over the budget of ", most));
  }

  void Add(std::string rule, const std::string& message, Finding::Level level = Finding::kError) {
    const Figures& now = *after_.figures;
    findings_.push_back(
        {.level = level,
         .rule = std::move(rule),
         .message = now.kernel() ? StrCat("on ", TargetName(after_.module->reply), ", ", message)
                                 : message,
         .module = after_.module,
         .function = now.name(),
         .file = now.file(),
         .line = now.line()});
  }

  const Function& before_;
  const Function& after_;
  const Rule& limits_;
  std::vector<Finding>& findings_;
};

// What a rule found to check.
struct Reach {
  bool function = false;
  bool kernel = false;
  bool earlier_function = false;
  bool earlier_loop = false;
};

// Why a rule could not do its job, or "".
std::string WhyIdle(const Rule& rule, const Reach& reach) {
  if (!reach.function) return "matches no function; mend its patterns, or remove it";
  if (HasKernelLimit(rule) && !reach.kernel) return "has limits for kernels, but matches none";
  if (rule.has_max_code_growth_percent() && !reach.earlier_function)
    return "limits growth, but matches nothing in the old build";
  if (rule.keep_vectorized() && !reach.earlier_loop)
    return StrCat("finds no vectorised loop in the old build", kRemarksRemedy);
  return "";
}

void JudgeFunctions(const Comparison& comparison, const Budget& budget,
                    std::vector<Finding>& findings) {
  std::vector<Reach> reaches(budget.function_size());
  for (const Pair<Function>& pair : comparison.functions) {
    if (!pair.after) continue;
    Rule limits;
    for (int i = 0; i < budget.function_size(); ++i) {
      if (!Covers(budget.function(i), pair.after)) continue;
      limits.MergeFrom(budget.function(i));
      reaches[i].function = true;
      reaches[i].kernel |= pair.after.figures->kernel();
      reaches[i].earlier_function |= static_cast<bool>(pair.before);
      reaches[i].earlier_loop |= pair.before.vectorized_loops > 0;
    }
    FunctionJudge(pair, limits, findings).Run();
  }
  for (int i = 0; i < budget.function_size(); ++i) {
    if (const std::string why = WhyIdle(budget.function(i), reaches[i]); !why.empty()) {
      findings.push_back({.rule = "gate/idle-rule",
                          .message = "the budget's `" + Describe(budget.function(i)) + "` " + why});
    }
  }
}

void JudgeTotals(const Comparison& comparison, const Budget& budget,
                 std::vector<Finding>& findings) {
  const Pair<uint64_t> total = TotalCodeBytes(comparison);
  if (budget.has_max_total_code_bytes() && total.after > budget.max_total_code_bytes()) {
    findings.push_back(
        {.rule = "budget/max_total_code_bytes",
         .message = StrCat("the code is ", total.after, " bytes, over the budget of ",
                           budget.max_total_code_bytes())});
  }
  if (!budget.has_max_total_code_growth_percent()) return;
  if (const std::string growth = Overgrowth(total, budget.max_total_code_growth_percent());
      !growth.empty()) {
    findings.push_back(
        {.rule = "budget/max_total_code_growth_percent", .message = "the code " + growth});
  }
}

// Why a reply has no figures although its module has code, or "".
std::string WhyUnmeasured(const v1::CompileResponse& reply) {
  if (reply.outcome() != v1::CompileResponse::COMPILED) {
    const auto error =
        std::ranges::find(reply.diagnostics(), v1::Diagnostic::ERROR, &v1::Diagnostic::severity);
    return "did not compile" + (error == reply.diagnostics().end() ? "" : ": " + error->message());
  }
  const bool is_ir = std::ranges::any_of(reply.outputs(), [](const v1::Output& output) {
    return output.kind() == v1::Output::LLVM_IR || output.kind() == v1::Output::LLVM_BITCODE;
  });
  return is_ir ? "was compiled to IR, which has no figures; emit an object" : "";
}

// The new build has the module's object, but no reply beside it.
bool LostItsReply(const SavedReply& before, const std::filesystem::path& new_folder) {
  absl::string_view object = before.name_in_folder;
  std::error_code error;
  return !new_folder.empty() && absl::ConsumeSuffix(&object, kReplySuffix) &&
         std::filesystem::exists(new_folder / std::string(object), error) &&
         !std::filesystem::exists(new_folder / before.name_in_folder, error);
}

void JudgeModules(const Comparison& comparison, const std::filesystem::path& new_folder,
                  std::vector<Finding>& findings) {
  const auto add = [&](Finding::Level level, const SavedReply* module, const std::string& message) {
    findings.push_back(
        {.level = level, .rule = "gate/module", .message = message, .module = module});
  };
  for (const auto& [before, after] : comparison.modules) {
    if (const std::string why = after ? WhyUnmeasured(after->reply) : ""; !why.empty())
      add(Finding::kError, after, "in the new build, it " + why);
    if (const std::string why = before ? WhyUnmeasured(before->reply) : ""; !why.empty())
      add(Finding::kWarning, before, "in the old build, it " + why);
    if (after == nullptr && LostItsReply(*before, new_folder)) {
      add(Finding::kError, before,
          "the new build has its object but no reply; build it with KILN_SAVE_REPLY=1 and "
          "KILN_STRICT=1, and not from ccache");
    } else if (after == nullptr) {
      add(Finding::kWarning, before,
          "the new build has no such module for " + TargetName(before->reply));
    } else if (before != nullptr && before->reply.has_target() && after->reply.has_target() &&
               TargetName(before->reply) != TargetName(after->reply)) {
      add(Finding::kWarning, after,
          "the target changed from " + TargetName(before->reply) + " to " +
              TargetName(after->reply));
    }
  }
}

void CheckSomethingWasCompared(const Comparison& comparison, std::vector<Finding>& findings) {
  bool any_function = false;
  bool any_kernel = false;
  bool has_kernels = false;
  for (const auto& [before, after] : comparison.functions) {
    const bool is_kernel = (before ? before : after).figures->kernel();
    any_function |= before && after;
    any_kernel |= before && after && is_kernel;
    has_kernels |= before && is_kernel;
  }
  if (any_function && any_kernel == has_kernels) return;
  findings.push_back({.rule = "gate/nothing-compared",
                      .message = StrCat("no ", any_function ? "kernel" : "function",
                                        " is in both builds, so nothing was compared; check that "
                                        "they are of the same code and targets")});
}

}  // namespace

std::vector<Finding> Judge(const Comparison& comparison, const Budget& budget,
                           const std::filesystem::path& new_folder) {
  std::vector<Finding> findings;
  JudgeModules(comparison, new_folder, findings);
  CheckSomethingWasCompared(comparison, findings);
  JudgeFunctions(comparison, budget, findings);
  JudgeTotals(comparison, budget, findings);
  return findings;
}

}  // namespace kiln::report
