#include "client/report/call_graph.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "client/support/function_text.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

using absl::StrCat;
using binary::Frame;
using Node = CallGraph::Node;

constexpr char kAssumeKey[] = "assume_stack_bytes";

CallGraph::Gap Describe(const Frame::Gap& gap, const std::string& function) {
  switch (gap.kind) {
    case Frame::Gap::kIndirectCall:
      return {"an indirect call at " + gap.place, "indirect_calls", function};
    case Frame::Gap::kDynamicFrame:
      return {"a frame that grows at run time, at " + gap.place, "dynamic_frame_bytes", function};
    case Frame::Gap::kScalableFrame:
      return {"a frame that holds scalable vectors, at " + gap.place, "dynamic_frame_bytes",
              function};
    default:
      return {"a change of stack or an unknown instruction at " + gap.place, kAssumeKey, function};
  }
}

class Linker {
 public:
  using Program = std::vector<std::pair<const Module*, const binary::Contents*>>;

  Linker(const Program& program, const Budget& budget, CallGraph& graph, std::vector<bool>& is_used)
      : program_(program),
        budget_(budget),
        nodes_(graph.nodes),
        is_used_(is_used),
        first_(graph.nodes.size()) {
    for (const auto& [module, contents] : program) {
      const uint32_t base = nodes_.size();
      for (const Frame& frame : contents->frames)
        nodes_.push_back({module, frame.name, frame.file, frame.line, frame.bytes});
      for (const binary::Export& each : contents->exports)
        (each.is_weak ? weak_ : strong_)[each.name].push_back(base + each.frame);
    }
    end_ = nodes_.size();
  }

  void Link() {
    uint32_t base = first_;
    for (const auto& [module, contents] : program_) {
      for (size_t i = 0; i < contents->frames.size(); ++i)
        Connect(nodes_[base + i], contents->frames[i], base);
      base += contents->frames.size();
    }
  }

  // Of indirect calls, by the budget's patterns.
  std::map<std::string, std::vector<uint32_t>> targets;

 private:
  Rule FactsFor(const Module& module, const std::string& name, const std::string& file) {
    Rule facts;
    for (int i = 0; i < budget_.function_size(); ++i) {
      if (!HasStackFacts(budget_.function(i)) || !Covers(budget_.function(i), module, name, file))
        continue;
      facts.MergeFrom(budget_.function(i));
      is_used_[i] = true;
    }
    return facts;
  }

  void Connect(Node& node, const Frame& frame, uint32_t base) {
    const Rule facts = FactsFor(*node.module, node.name, node.file);
    if (facts.has_assume_stack_bytes()) {
      node.frame = facts.assume_stack_bytes();
      return;
    }
    node.recursion_depth = facts.recursion_depth();
    const auto grows = [](const Frame::Gap& gap) {
      return gap.kind == Frame::Gap::kDynamicFrame || gap.kind == Frame::Gap::kScalableFrame;
    };
    const int64_t extra = std::ranges::any_of(frame.gaps, grows) ? facts.dynamic_frame_bytes() : 0;
    node.frame += extra;
    const auto call = [&](int64_t depth, std::vector<uint32_t>& callees) {
      if (callees.empty()) return;
      const uint32_t callee = AsOne(callees);
      node.edges.push_back({depth + extra, callee});
      nodes_[callee].is_called |= &nodes_[callee] != &node;
    };
    std::set<std::pair<std::string_view, std::string>> missing;
    const auto lack = [&](CallGraph::Gap gap) {
      if (missing.emplace(gap.key, gap.function).second) node.gaps.push_back(std::move(gap));
    };
    for (const Frame::Gap& gap : frame.gaps) {
      bool is_known = grows(gap) && facts.has_dynamic_frame_bytes();
      for (const std::string& pattern : facts.indirect_calls()) {
        if (gap.kind != Frame::Gap::kIndirectCall) break;
        is_known |= !Matching(pattern).empty();
        call(gap.depth, Matching(pattern));
      }
      if (!is_known) lack(Describe(gap, node.name));
    }
    for (const Frame::Call& each : frame.calls) {
      if (each.name.empty()) {
        std::vector<uint32_t> own = {base + each.callee};
        call(each.depth, own);
      } else if (strong_.contains(each.name) || weak_.contains(each.name)) {
        call(each.depth, (strong_.contains(each.name) ? strong_ : weak_)[each.name]);
      } else if (const Rule outside = FactsFor(*node.module, each.name, "");
                 outside.has_assume_stack_bytes()) {
        node.assumed = std::max(node.assumed, each.depth + extra + outside.assume_stack_bytes());
      } else {
        lack({StrCat("a call of ", ToUtf8(Demangle(each.name)), ", which is not in the build"),
              kAssumeKey, each.name});
      }
    }
  }

  uint32_t AsOne(std::vector<uint32_t>& candidates) {
    if (candidates.size() == 1) return candidates.front();
    Node& choice =
        nodes_.emplace_back(nodes_[candidates.front()].module, nodes_[candidates.front()].name);
    for (const uint32_t candidate : candidates) {
      choice.edges.push_back({0, candidate});
      nodes_[candidate].is_called = true;
    }
    candidates = {static_cast<uint32_t>(nodes_.size() - 1)};
    return candidates.front();
  }

  std::vector<uint32_t>& Matching(const std::string& pattern) {
    const auto [found, is_new] = targets.try_emplace(pattern);
    for (uint32_t i = first_; is_new && i < end_; ++i) {
      if (MatchesName(pattern, nodes_[i].name)) found->second.push_back(i);
    }
    return found->second;
  }

  const Program& program_;
  const Budget& budget_;
  std::deque<Node>& nodes_;
  std::vector<bool>& is_used_;
  const uint32_t first_;
  uint32_t end_ = 0;
  // A folder's objects may be of several programs, so a name may have several definitions.
  std::unordered_map<std::string, std::vector<uint32_t>> strong_, weak_;
};

}  // namespace

CallGraph LinkCalls(const std::vector<Module>& modules, const Budget& budget) {
  const bool has_image = std::ranges::any_of(modules, &Module::is_image);
  std::map<std::pair<size_t, std::string>, Linker::Program> programs;
  for (const Module& module : modules) {
    if (module.contents && module.is_image() == has_image) {
      programs[{has_image ? &module - modules.data() : 0, TargetName(module.reply)}].emplace_back(
          &module, &*module.contents);
    }
  }
  CallGraph graph;
  std::vector<bool> is_used(budget.function_size());
  std::deque<Linker> linkers;
  for (const auto& [key, program] : programs) linkers.emplace_back(program, budget, graph, is_used);
  // The compiler has added up a kernel's.
  for (const Module& module : modules) {
    for (const v1::FunctionStatistics& kernel : module.reply.statistics().functions()) {
      if (!kernel.kernel()) continue;
      graph.nodes.push_back(
          {&module, kernel.name(), kernel.file(), kernel.line(), kernel.scratch_bytes()});
      graph.nodes.back().is_called = true;
      if (kernel.dynamic_stack())
        graph.nodes.back().gaps = {{"recursion, or a call of the unknown", "", kernel.name()}};
    }
  }
  graph.functions = graph.nodes.size();
  std::map<std::string, bool> has_target;
  for (Linker& linker : linkers) {
    linker.Link();
    for (const auto& [pattern, found] : linker.targets) has_target[pattern] |= !found.empty();
  }
  for (int i = 0; i < budget.function_size(); ++i) {
    std::string& why = graph.idle_facts.emplace_back();
    if (HasStackFacts(budget.function(i)) && !is_used[i])
      why = "has facts about the stack, but matches no function of a RISC-V binary";
    for (const std::string& pattern : budget.function(i).indirect_calls()) {
      if (why.empty() && !has_target[pattern])
        why = "finds no indirect call, or no function \"" + pattern + "\" for it";
    }
  }
  return graph;
}

}  // namespace kiln::report
