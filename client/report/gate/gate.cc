#include "client/report/gate/gate.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/support/function_text.h"
#include "client/support/notable_remarks.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

using absl::StrCat;
using Figures = v1::FunctionStatistics;

constexpr char kReplyRemedy[] = "; build it with KILN_SAVE_REPLY=1 and CCACHE_RECACHE=1";
constexpr char kRemarksRemedy[] = "; compile with --remarks loop-vectorize";

// Checks one function of the new build.
class FunctionJudge {
 public:
  // `by_name` holds those of the limits that were set by rules with a name.
  FunctionJudge(const Pair<Function>& pair, const Rule& limits, const Rule& by_name,
                std::vector<Finding>& findings)
      : before_(pair.before),
        after_(pair.after),
        limits_(limits),
        by_name_(by_name),
        findings_(findings) {}

  void Run() {
    const Figures& now = *after_.figures;
    AtMost(Rule::kMaxCodeBytesFieldNumber, now.code_bytes(), "bytes of code");
    AtMost(Rule::kMaxStackBytesFieldNumber, now.stack_bytes(), "bytes of stack");
    if (limits_.has_max_stack_bytes() && after_.module->is_gpu() && !after_.module->has_reply &&
        !now.kernel()) {
      Add("budget/max_stack_bytes",
          StrCat("has a frame that a GPU's binary does not tell", kReplyRemedy));
    }
    if (before_ && limits_.has_max_code_growth_percent()) {
      const std::string growth = Overgrowth({before_.figures->code_bytes(), now.code_bytes()},
                                            limits_.max_code_growth_percent());
      if (!growth.empty()) Add("budget/max_code_growth_percent", growth);
    }
    CheckLoops();
    CheckBound(now);
    if (!now.kernel()) return;
    CheckKernelLimits(now);
    if (before_) {
      CheckNoWorse(*before_.figures, now);
    } else if ((Spills(now) > 0 && !limits_.has_max_spills()) ||
               (now.scratch_bytes() > 0 && !limits_.has_max_scratch_bytes())) {
      Add("regression/new_kernel",
          StrCat("is new, with ", Count(Spills(now), "spill"), " and ", now.scratch_bytes(),
                 " bytes of scratch; to accept that, give it max_spills and max_scratch_bytes"));
    }
  }

 private:
  void CheckBound(const Figures& now) {
    if (!now.dynamic_stack() || limits_.allow_dynamic_stack()) return;
    constexpr char kRemedy[] = "; to accept that, give it allow_dynamic_stack: true";
    const bool gained = !before_ || !before_.figures->dynamic_stack();
    if (now.kernel() && gained) {
      Add("regression/scratch",
          StrCat("gained scratch with no bound: it recurses or calls the unknown", kRemedy));
    } else if (now.kernel() && limits_.has_max_scratch_bytes()) {
      Add("budget/max_scratch_bytes", StrCat("has scratch with no bound", kRemedy));
    } else if (limits_.has_max_stack_bytes()) {
      Add("budget/max_stack_bytes", StrCat("has a stack with no bound", kRemedy));
    } else if (gained && before_) {
      Add("regression/stack", "gained a stack with no bound", Finding::kWarning);
    }
  }

  void CheckKernelLimits(const Figures& now) {
    AtMost(Rule::kMaxVgprsFieldNumber, now.vgprs(), "VGPRs");
    AtMost(Rule::kMaxSgprsFieldNumber, now.sgprs(), "SGPRs");
    AtMost(Rule::kMaxLdsBytesFieldNumber, now.lds_bytes(), "bytes of LDS");
    AtMost(Rule::kMaxScratchBytesFieldNumber, now.scratch_bytes(), "bytes of scratch");
    AtMost(Rule::kMaxSpillsFieldNumber, Spills(now), "spills");
    if (now.occupancy() == 0 && (limits_.has_launch_size() || limits_.has_dynamic_lds_bytes()))
      Add("budget/launch_size",
          StrCat("cannot be launched so", WhyNoMoreWaves(), ": it has ", now.lds_bytes(),
                 " bytes of LDS, and groups of up to ", now.max_workgroup_size()));
    if (now.occupancy() < limits_.min_occupancy()) {
      Add("budget/min_occupancy",
          StrCat("has occupancy ", now.occupancy(), ", under the budget of ",
                 limits_.min_occupancy(), WhyNoMoreWaves()));
    }
  }

  void CheckNoWorse(const Figures& was, const Figures& now) {
    if (was.has_occupancy() != now.has_occupancy() ||
        was.has_vgpr_spills() != now.has_vgpr_spills() ||
        was.has_sgpr_spills() != now.has_sgpr_spills() ||
        was.has_scratch_bytes() != now.has_scratch_bytes())
      Add("gate/module", "lacks a figure in one of the builds; save both replies again");
    for (const auto& [kind, text] : Regressions(was, now)) {
      if (kind == Regression::kScratch && !by_name_.has_max_scratch_bytes())
        Add("regression/scratch", text + WhatIsInScratch());
      if (kind == Regression::kSpills && !by_name_.has_max_spills()) Add("regression/spills", text);
      if (kind == Regression::kOccupancy && !by_name_.has_min_occupancy())
        Add("regression/occupancy", text + WhyNoMoreWaves());
    }
  }

  void CheckLoops() {
    const uint32_t loops = after_.vectorized_loops;
    if (after_.figures->name() == kOutlinedName) return;
    if (loops < limits_.min_vectorized_loops()) {
      Add("budget/min_vectorized_loops",
          StrCat("has ", Count(loops, "vectorised loop"), ", under the budget of ",
                 limits_.min_vectorized_loops(), WhyNotVectorized()));
    } else if (limits_.keep_vectorized() && loops < before_.vectorized_loops) {
      Add("budget/keep_vectorized", StrCat("lost a vectorised loop: ", before_.vectorized_loops,
                                           " -> ", loops, WhyNotVectorized()));
    } else if (limits_.keep_vectorized() && before_ &&
               before_.module->reply.remarks_dropped() > 0) {
      Add("budget/keep_vectorized", "the old build dropped remarks, so raise its --max-remarks");
    }
  }

  std::string WhyNoMoreWaves() const {
    const std::string limits = FormatOccupancyLimits(*after_.figures);
    return limits.empty() ? "" : ", limited by " + limits;
  }

  std::string WhatIsInScratch() const {
    const std::string variables = FormatScratchVariables(*after_.figures);
    return variables.empty() ? "" : ", which holds " + variables;
  }

  std::string WhyNotVectorized() const {
    if (!after_.module->has_reply) return StrCat("; only a reply tells of loops", kReplyRemedy);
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
  const Rule& by_name_;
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
  if (IsOnlyAboutCalls(rule)) return "";
  if (!reach.function) return "matches no function; mend its patterns, or remove it";
  if (HasKernelLimit(rule) && !reach.kernel) return "has limits for kernels, but matches none";
  if (rule.has_max_code_growth_percent() && !reach.earlier_function)
    return "limits growth, but matches nothing in the old build";
  if (rule.keep_vectorized() && !reach.earlier_loop)
    return StrCat("finds no vectorised loop in the old build", kRemarksRemedy);
  return "";
}

// A function that has gone may have been inlined, and its loops must then be in its callers.
void JudgeRemovedLoops(const Comparison& comparison, const Budget& budget,
                       std::vector<Finding>& findings) {
  std::map<const Module*, Pair<uint64_t>> loops;
  std::map<const Module*, const Module*> old_module;
  for (const auto& [before, after] : comparison.modules) old_module[after] = before;
  for (const auto& [before, after] : comparison.functions) {
    Pair<uint64_t>& total = loops[before ? before.module : old_module[after.module]];
    total.before += before.vectorized_loops;
    total.after += after.vectorized_loops;
  }
  for (const auto& [before, after] : comparison.modules) {
    if (after == nullptr) loops.erase(before);
  }
  for (const auto& [before, after] : comparison.functions) {
    const Pair<uint64_t> total = loops[before.module];
    if (after || before.vectorized_loops == 0 || total.after >= total.before) continue;
    Rule limits;
    for (const Rule& rule : budget.function()) {
      if (Covers(rule, before)) limits.MergeFrom(rule);
    }
    if (!limits.keep_vectorized()) continue;
    findings.push_back(
        {.rule = "budget/keep_vectorized",
         .message = StrCat("was inlined or removed, and its module lost a vectorised loop: ",
                           total.before, " -> ", total.after),
         .module = before.module,
         .function = before.figures->name()});
  }
}

// A library that was built elsewhere, and assembly, never have one.
bool LacksReply(const Module& module, const Budget& budget) {
  return !module.has_reply && module.contents && module.contents->is_compiled &&
         !module.is_image() && !module.name_in_folder.ends_with(')') &&
         !MayBeUnmeasured(budget, module.name_in_folder);
}

void JudgeFunctions(const Comparison& comparison, const Budget& budget,
                    std::vector<Finding>& findings) {
  // After a source is renamed, its old object may still be there to take the match.
  const auto key_of = [](const Function& f) {
    return std::pair(TargetName(f.module->reply), f.figures->name());
  };
  std::map<std::pair<std::string, std::string>, Function> old_kernels;
  for (const auto& [before, after] : comparison.functions) {
    if (before && before.figures->kernel()) old_kernels.emplace(key_of(before), before);
  }

  std::set<const Module*> unmeasured;
  std::vector<Reach> reaches(budget.function_size());
  for (Pair<Function> pair : comparison.functions) {
    for (int i = 0; i < budget.function_size() && !pair.after; ++i) {
      reaches[i].earlier_loop |=
          pair.before.vectorized_loops > 0 && Covers(budget.function(i), pair.before);
    }
    if (!pair.after) continue;
    if (!pair.before && pair.after.figures->kernel()) pair.before = old_kernels[key_of(pair.after)];
    Rule limits;
    Rule by_name;
    for (int i = 0; i < budget.function_size(); ++i) {
      if (!Covers(budget.function(i), pair.after)) continue;
      limits.MergeFrom(budget.function(i));
      if (budget.function(i).has_name()) by_name.MergeFrom(budget.function(i));
      reaches[i].function = true;
      reaches[i].kernel |= pair.after.figures->kernel();
      reaches[i].earlier_function |= static_cast<bool>(pair.before);
      reaches[i].earlier_loop |= pair.before.vectorized_loops > 0;
    }
    FunctionJudge(pair, limits, by_name, findings).Run();
    for (const Function& function : {pair.before, pair.after}) {
      if (limits.keep_vectorized() && function && LacksReply(*function.module, budget))
        unmeasured.insert(function.module);
    }
  }
  for (const auto& [before, after] : comparison.modules) {
    for (const Module* module : {before, after}) {
      if (unmeasured.erase(module) == 0) continue;
      findings.push_back(
          {.rule = "gate/object",
           .message = ToUtf8(StrCat("'", module->file.string(),
                                    "' has no reply, so keep_vectorized cannot count its loops",
                                    kReplyRemedy, ", or name it in allow_unmeasured")),
           .module = module});
    }
  }
  for (int i = 0; i < budget.function_size(); ++i) {
    if (const std::string why = WhyIdle(budget.function(i), reaches[i]); !why.empty()) {
      findings.push_back({.rule = "gate/idle_rule",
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
  if (is_ir) return "was compiled to IR, which has no figures; emit an object";
  return LacksFigures(reply.statistics()) ? "has no figures for its functions; emit an object" : "";
}

void JudgeModules(const Comparison& comparison, const Budget& budget,
                  std::vector<Finding>& findings) {
  // A module was only renamed if all its functions are found elsewhere.
  std::map<const Module*, int> found;
  for (const auto& [before, after] : comparison.functions) found[before.module] += after ? 1 : 0;
  const auto add = [&](Finding::Level level, const Module* module, const std::string& message) {
    findings.push_back(
        {.level = level, .rule = "gate/module", .message = message, .module = module});
  };
  // An image holds what its linker has made of the bitcode.
  const bool has_image = std::ranges::any_of(
      comparison.modules, [](const auto& pair) { return pair.after && pair.after->is_image(); });
  const bool has_limits = SetsLimits(budget);
  for (const auto& [before, after] : comparison.modules) {
    if (after != nullptr && after->is_bitcode() && (after->is_gpu() || !has_image) &&
        !MayBeUnmeasured(budget, after->name_in_folder) &&
        (has_limits || before == nullptr || before->hash != after->hash)) {
      findings.push_back({.rule = "gate/object",
                          .message = "holds bitcode, which has no figures; name what it is linked "
                                     "into, or name it in the budget's allow_unmeasured",
                          .module = after});
    }
    if (const std::string why = after ? WhyUnmeasured(after->reply) : ""; !why.empty())
      add(Finding::kError, after, "in the new build, it " + why);
    if (const std::string why = before ? WhyUnmeasured(before->reply) : ""; !why.empty())
      add(Finding::kError, before, "in the old build, it " + why);
    if (after == nullptr) {
      const std::string gone = "the new build has no such module for " + TargetName(before->reply);
      const int functions = before->reply.statistics().functions_size();
      if (budget.allow_removed_modules() ||
          (before->is_bitcode() && has_image && !before->is_gpu()) ||
          (functions > 0 && found[before] == functions)) {
        add(Finding::kWarning, before, gone);
      } else {
        add(Finding::kError, before,
            gone + "; check that it compiled, or set the budget's allow_removed_modules");
      }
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
  // Data, bitcode and what has been stripped have no functions.
  const auto are_binaries = [](const Pair<const Module*>& pair) {
    return pair.before && pair.after && pair.before->contents && pair.after->contents;
  };
  if (comparison.functions.empty() && std::ranges::any_of(comparison.modules, are_binaries)) return;
  findings.push_back({.rule = "gate/nothing_compared",
                      .message = StrCat("no ", any_function ? "kernel" : "function",
                                        " is in both builds, so nothing was compared; check that "
                                        "they are of the same code and targets")});
}

}  // namespace

std::string Overgrowth(const Pair<uint64_t>& bytes, double percent) {
  const auto before = static_cast<double>(bytes.before);
  const double growth = (static_cast<double>(bytes.after) - before) * 100;
  if (growth <= percent * before) return "";
  return absl::StrFormat("grew from %d to %d bytes (%+.2f%%), over the budget of %g%%",
                         bytes.before, bytes.after, growth / before, percent);
}

std::vector<Finding> Judge(const Comparison& comparison, const Budget& budget) {
  std::vector<Finding> findings;
  JudgeModules(comparison, budget, findings);
  CheckSomethingWasCompared(comparison, findings);
  JudgeFunctions(comparison, budget, findings);
  JudgeRemovedLoops(comparison, budget, findings);
  JudgeTotals(comparison, budget, findings);
  return findings;
}

}  // namespace kiln::report
