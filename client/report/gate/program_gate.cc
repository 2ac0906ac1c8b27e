#include "client/report/gate/program_gate.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/report/call_stacks.h"
#include "client/report/gate/gate.h"
#include "client/support/function_text.h"

namespace kiln::report {
namespace {

using absl::StrCat;

struct MemoryLimits {
  // As in the budget's keys, and as in words.
  const char* key;
  const char* name;
  uint64_t (Bytes::*get)() const;
  std::optional<uint64_t> most = {};
  std::optional<double> growth_percent = {};
  std::optional<uint64_t> growth_bytes = {};
};

template <typename T>
std::optional<T> If(bool is_set, T value) {
  return is_set ? std::optional(value) : std::nullopt;
}

// A reply knows only its functions.
const Module* FindWithoutBinary(const Survey& build, const Budget& budget) {
  if (std::ranges::any_of(build.modules, &Module::is_image)) return nullptr;
  const auto found = std::ranges::find_if(build.modules, [&](const Module& module) {
    return !module.contents && !module.is_gpu() && !MayBeUnmeasured(budget, module.name_in_folder);
  });
  return found == build.modules.end() ? nullptr : &*found;
}

void JudgeMemory(const MemoryLimits& limits, const Pair<const Survey*>& builds,
                 const std::vector<Whole>& sizes, const Budget& budget,
                 std::vector<Finding>& findings) {
  const bool limits_growth = limits.growth_percent || limits.growth_bytes;
  if (!limits.most && !limits_growth) return;
  const auto add = [&](const char* suffix, const std::string& message) {
    findings.push_back({.rule = StrCat("budget/max_", limits.key, suffix), .message = message});
  };
  const bool has_lost_one =
      std::ranges::any_of(sizes, [](const Whole& w) { return !w.is_gpu() && !w.has_bytes(); });
  bool is_measured = false;
  bool is_compared = false;
  for (const Whole& whole : sizes) {
    if (whole.is_gpu() || !whole.has_bytes()) continue;
    const uint64_t now = (whole.bytes().*limits.get)();
    const uint64_t was = (whole.before().*limits.get)();
    const std::string subject = StrCat("the ", limits.name, " of ", whole.name(), " ");
    is_measured = true;
    if (limits.most && now > *limits.most)
      add("_bytes", StrCat(subject, "is ", now, " bytes, over the budget of ", *limits.most));
    if (limits_growth && !whole.has_before()) {
      findings.push_back(
          {has_lost_one ? Finding::kError : Finding::kWarning, "gate/object",
           StrCat(subject,
                  "has nothing to be compared with; give images the same names in both builds")});
    }
    if (!whole.has_before()) continue;
    is_compared = true;
    if (limits.growth_bytes && now > was && now - was > *limits.growth_bytes) {
      add("_growth_bytes", StrCat(subject, "grew from ", was, " to ", now, " bytes, by more than ",
                                  *limits.growth_bytes));
    }
    if (const std::string growth =
            limits.growth_percent ? Overgrowth({was, now}, *limits.growth_percent) : "";
        !growth.empty())
      add("_growth_percent", subject + growth);
  }
  const Module* unmeasured = FindWithoutBinary(*builds.after, budget);
  if (unmeasured == nullptr && limits_growth)
    unmeasured = FindWithoutBinary(*builds.before, budget);
  if (unmeasured != nullptr || !is_measured || (limits_growth && !is_compared)) {
    findings.push_back({.rule = "gate/object",
                        .message = StrCat("the budget limits ", limits.name,
                                          ", which only RISC-V binaries tell; name the images of "
                                          "both builds, or the objects of both"),
                        .module = unmeasured});
  }
}

void JudgeStacks(const Survey& build, const Budget& budget, std::vector<Finding>& findings) {
  std::vector<bool> is_used(budget.function_size());
  const auto limit_of = [&](const Module& module, const std::string& name,
                            const std::string& file) {
    std::optional<uint32_t> most;
    for (int i = 0; i < budget.function_size(); ++i) {
      const Rule& rule = budget.function(i);
      if (!rule.has_max_call_stack_bytes() || !Covers(rule, module, name, file)) continue;
      most = rule.max_call_stack_bytes();
      is_used[i] = true;
    }
    return most;
  };
  for (uint32_t i = 0; i < build.stacks.size(); ++i) {
    const CallGraph::Node& node = build.calls.nodes[i];
    const CallStack& stack = build.stacks[i];
    const std::optional<uint32_t> most = limit_of(*node.module, node.name, node.file);
    if (!most || (stack.unbounded().empty() && stack.bytes() <= *most)) continue;
    const std::string chain = absl::StrJoin(ChainOf(build.stacks, i), " > ");
    findings.push_back(
        {.rule = "budget/max_call_stack_bytes",
         .message =
             stack.unbounded().empty()
                 ? StrCat("can take ", stack.bytes(), " bytes of stack, over the budget of ", *most,
                          ", along ", chain)
                 : StrCat("has a stack with no bound, along ", chain, ": ", stack.unbounded(),
                          "; `kiln report` lists the facts that the budget lacks"),
         .module = node.module,
         .function = node.name,
         .file = node.file,
         .line = node.line});
  }
  if (const Module* module = FindWithoutBinary(build, budget);
      module && std::ranges::count(is_used, true) > 0) {
    findings.push_back(
        {.rule = "gate/object",
         .message = "has only a reply, which does not tell its calls; name its object",
         .module = module});
  }
  for (int i = 0; i < budget.function_size(); ++i) {
    const std::string why = budget.function(i).has_max_call_stack_bytes() && !is_used[i]
                                ? "matches no kernel, and no function of a RISC-V binary"
                                : build.calls.idle_facts[i];
    if (why.empty()) continue;
    findings.push_back({.rule = "gate/idle_rule",
                        .message = "the budget's `" + Describe(budget.function(i)) + "` " + why});
  }
}

// A rule that names one function shows for itself whether it found that.
void JudgeStripped(const Survey& build, const Budget& budget, std::vector<Finding>& findings) {
  for (const Module& module : build.modules) {
    const auto may_cover = [&](Rule rule) {
      if (rule.has_name() && rule.name().find_first_of("*?[") == std::string::npos) return false;
      rule.clear_name();
      return (rule.has_max_code_bytes() || rule.has_max_code_growth_percent() ||
              rule.has_max_stack_bytes() || rule.has_max_call_stack_bytes()) &&
             Covers(rule, module, "", "");
    };
    if (!module.contents || !module.contents->is_stripped ||
        MayBeUnmeasured(budget, module.name_in_folder) ||
        std::ranges::none_of(budget.function(), may_cover))
      continue;
    findings.push_back(
        {.rule = "gate/object",
         .message = "is stripped, so some of its functions cannot be checked; use it as it was "
                    "before that, or name it in the budget's allow_unmeasured",
         .module = &module});
  }
}

bool LimitsPrograms(const Budget& b) {
  return b.has_max_flash_bytes() || b.has_max_flash_growth_bytes() ||
         b.has_max_flash_growth_percent() || b.has_max_ram_bytes() ||
         b.has_max_ram_growth_bytes() || b.has_max_ram_growth_percent() ||
         std::ranges::any_of(b.function(), &Rule::has_max_call_stack_bytes);
}

// A linker may well drop a whole object, so this is no error.
void WarnOfUnlinked(const Survey& build, const Budget& budget, std::vector<Finding>& findings) {
  if (!IsBeforeLinking(build.modules)) return;
  std::unordered_set<std::string_view> linked;
  for (const Module& module : build.modules) {
    if (!module.contents || !module.is_image()) continue;
    for (const binary::Symbol& symbol : module.contents->symbols) linked.insert(symbol.name);
  }
  const auto is_unlinked = [&](const Module& module) {
    return module.contents && !module.is_gpu() && !module.contents->symbols.empty() &&
           !MayBeUnmeasured(budget, module.name_in_folder) &&
           std::ranges::none_of(module.contents->symbols,
                                [&](const binary::Symbol& s) { return linked.contains(s.name); });
  };
  const auto first = std::ranges::find_if(build.modules, is_unlinked);
  if (first == build.modules.end()) return;
  findings.push_back(
      {.level = Finding::kWarning,
       .rule = "gate/object",
       .message =
           StrCat("is in no image, so no limit on flash, RAM or calls covers it; the build has ",
                  Count(std::ranges::count_if(build.modules, is_unlinked), "such object")),
       .module = &*first});
}

}  // namespace

std::vector<Finding> JudgePrograms(const Pair<const Survey*>& builds,
                                   const std::vector<Whole>& sizes, const Budget& budget) {
  std::vector<Finding> findings;
  const Budget& b = budget;
  JudgeMemory({"flash", "flash", &Bytes::flash, If(b.has_max_flash_bytes(), b.max_flash_bytes()),
               If(b.has_max_flash_growth_percent(), b.max_flash_growth_percent()),
               If(b.has_max_flash_growth_bytes(), b.max_flash_growth_bytes())},
              builds, sizes, budget, findings);
  JudgeMemory({"ram", "RAM", &Bytes::ram, If(b.has_max_ram_bytes(), b.max_ram_bytes()),
               If(b.has_max_ram_growth_percent(), b.max_ram_growth_percent()),
               If(b.has_max_ram_growth_bytes(), b.max_ram_growth_bytes())},
              builds, sizes, budget, findings);
  JudgeStacks(*builds.after, budget, findings);
  JudgeStripped(*builds.after, budget, findings);
  if (LimitsPrograms(budget)) WarnOfUnlinked(*builds.after, budget, findings);
  for (const auto& [build, name] :
       {std::pair(builds.before, "old"), std::pair(builds.after, "new")}) {
    for (const std::string& warning : build->warnings)
      findings.push_back(
          {Finding::kWarning, "gate/object", StrCat("in the ", name, " build, ", warning)});
  }
  return findings;
}

}  // namespace kiln::report
