#include "client/report/call_stacks.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "client/support/function_text.h"
#include "llvm/ADT/SCCIterator.h"
#include "proto/common/text.h"

namespace kiln::report {
namespace {

// A graph in the form that LLVM finds cycles in. Its last vertex leads to all others.
struct Vertex {
  uint32_t node = 0;
  std::vector<const Vertex*> next;
};

}  // namespace
}  // namespace kiln::report

// NOLINTBEGIN(readability-identifier-naming)
template <>
struct llvm::GraphTraits<const kiln::report::Vertex*> {
  using NodeRef = const kiln::report::Vertex*;
  using ChildIteratorType = std::vector<NodeRef>::const_iterator;
  static NodeRef getEntryNode(NodeRef vertex) { return vertex; }
  static ChildIteratorType child_begin(NodeRef vertex) { return vertex->next.begin(); }
  static ChildIteratorType child_end(NodeRef vertex) { return vertex->next.end(); }
};
// NOLINTEND(readability-identifier-naming)

namespace kiln::report {
namespace {

using Edge = CallGraph::Edge;
using Nodes = std::vector<uint32_t>;

constexpr int64_t kMostBytes = int64_t{1} << 60;
constexpr size_t kMaxNameBytes = 200;

// The sets of nodes that reach each other by the edges that `counts` accepts, callees first.
template <typename Counts>
std::vector<Nodes> Components(const CallGraph& graph, const Counts& counts) {
  std::vector<Vertex> vertices(graph.nodes.size() + 1);
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    vertices[i].node = i;
    vertices.back().next.push_back(&vertices[i]);
    for (const Edge& edge : graph.nodes[i].edges) {
      if (counts(i, edge)) vertices[i].next.push_back(&vertices[edge.callee]);
    }
  }
  std::vector<Nodes> components;
  for (auto each = llvm::scc_begin(&std::as_const(vertices.back())); !each.isAtEnd(); ++each) {
    components.emplace_back();
    for (const Vertex* vertex : *each) components.back().push_back(vertex->node);
  }
  components.pop_back();
  return components;
}

// A recursion that the budget limits is cut at the calls of the limited functions. Each such call
// then adds at most the deepest way from that function to the next cut.
class Solver {
 public:
  explicit Solver(const CallGraph& graph)
      : nodes_(graph.nodes),
        cycle_of_(nodes_.size()),
        knot_of_(nodes_.size()),
        states_(nodes_.size()) {
    const std::vector<Nodes> cycles = Components(graph, [](uint32_t, const Edge&) { return true; });
    for (size_t i = 0; i < cycles.size(); ++i) {
      for (const uint32_t node : cycles[i]) cycle_of_[node] = i;
    }
    const std::vector<Nodes> knots =
        Components(graph, [this](uint32_t from, const Edge& edge) { return !IsCut(from, edge); });
    std::vector<std::vector<const Nodes*>> knots_of_cycle(cycles.size());
    for (size_t i = 0; i < knots.size(); ++i) {
      for (const uint32_t node : knots[i]) knot_of_[node] = i;
      knots_of_cycle[cycle_of_[knots[i].front()]].push_back(&knots[i]);
    }
    for (size_t i = 0; i < cycles.size(); ++i) {
      for (const Nodes* knot : knots_of_cycle[i]) Solve(*knot);
      Repeat(cycles[i]);
    }
  }

  struct State {
    int64_t bytes = 0;
    // The deepest way to a cut.
    int64_t to_cut = 0;
    std::optional<uint32_t> next;
    // The function that leaves it without a bound.
    std::optional<uint32_t> cause;
  };
  const State& operator[](uint32_t node) const { return states_[node]; }
  // One function of each recursion that has no limit.
  const Nodes& recursions() const { return recursions_; }

 private:
  bool IsCut(uint32_t from, const Edge& edge) const {
    return cycle_of_[from] == cycle_of_[edge.callee] && nodes_[edge.callee].recursion_depth > 0;
  }

  // The functions of a knot still call each other. If only as their last act, no stack grows.
  void Solve(const Nodes& knot) {
    State worst;
    bool grows = false;
    for (const uint32_t node : knot) {
      State& state = states_[node];
      state.bytes = std::max(nodes_[node].frame, nodes_[node].assumed);
      if (!nodes_[node].gaps.empty()) state.cause = node;
      std::optional<uint32_t> again;
      for (const Edge& edge : nodes_[node].edges) {
        if (IsCut(node, edge)) {
          state.to_cut = std::max(state.to_cut, edge.depth);
        } else if (knot_of_[edge.callee] != knot_of_[node]) {
          Extend(state, edge, cycle_of_[edge.callee] == cycle_of_[node]);
        } else if (edge.depth > 0 || !again) {
          again = edge.callee;
          grows |= edge.depth > 0;
        }
      }
      agains_.push_back(again);
      worst.bytes = std::max(worst.bytes, state.bytes);
      worst.to_cut = std::max(worst.to_cut, state.to_cut);
      if (state.cause) worst.cause = state.cause;
    }
    if (grows) recursions_.push_back(std::ranges::min(knot));
    for (const auto& [node, again] : llvm::zip_equal(knot, std::exchange(agains_, {}))) {
      State& state = states_[node];
      if (grows) {
        state.cause = node;
        state.next = nodes_[node].gaps.empty() ? again : std::nullopt;
      } else if (again) {
        if (state.bytes < worst.bytes || (worst.cause && !state.cause)) state.next = again;
        state = {worst.bytes, worst.to_cut, state.next, state.cause ? state.cause : worst.cause};
      }
    }
  }

  void Extend(State& state, const Edge& edge, bool in_cycle) const {
    const State& callee = states_[edge.callee];
    const int64_t bytes = std::min(edge.depth + callee.bytes, kMostBytes);
    if (!state.cause &&
        (callee.cause || bytes > state.bytes || (bytes == state.bytes && !state.next)))
      state.next = edge.callee;
    if (!state.cause) state.cause = callee.cause;
    state.bytes = std::max(state.bytes, bytes);
    if (in_cycle) state.to_cut = std::max(state.to_cut, edge.depth + callee.to_cut);
  }

  void Repeat(const Nodes& cycle) {
    int64_t rounds = 0;
    std::optional<int64_t> last;
    std::optional<uint32_t> cause;
    for (const uint32_t node : cycle) {
      const State& state = states_[node];
      if (state.cause) cause = state.cause;
      if (nodes_[node].recursion_depth == 0) continue;
      const uint64_t more =
          llvm::SaturatingMultiply<uint64_t>(nodes_[node].recursion_depth, state.to_cut);
      rounds =
          std::min(rounds + static_cast<int64_t>(std::min<uint64_t>(more, kMostBytes)), kMostBytes);
      last = std::max(last.value_or(0), state.bytes - state.to_cut);
    }
    if (!last) return;
    for (const uint32_t node : cycle) {
      State& state = states_[node];
      const int64_t first = nodes_[node].recursion_depth > 0 ? 0 : state.to_cut;
      state.bytes = std::min(std::max(state.bytes, first + rounds + *last), kMostBytes);
      if (!state.cause) state.cause = cause;
    }
  }

  const std::deque<CallGraph::Node>& nodes_;
  std::vector<size_t> cycle_of_, knot_of_;
  std::vector<State> states_;
  Nodes recursions_;
  // For each function of the knot that is being solved, a callee within it.
  std::vector<std::optional<uint32_t>> agains_;
};

std::string ShortName(const std::string& name) {
  return Abbreviate(WithoutParameters(ToUtf8(Demangle(name))), kMaxNameBytes);
}

std::string Recursion(const CallGraph::Node& node) {
  return absl::StrCat(ShortName(node.name), " recurses",
                      node.line > 0 ? absl::StrCat(" at ", node.file, ":", node.line) : "");
}

std::vector<MissingFact> MissingFacts(const CallGraph& graph, const Solver& solver) {
  std::vector<MissingFact> facts;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  const auto add = [&](const std::string& function, std::string_view key, const auto& describe) {
    if (key.empty() || !seen.emplace(function, key).second) return;
    MissingFact& fact = facts.emplace_back();
    fact.set_function(WithoutParameters(ToUtf8(Demangle(function))));
    fact.set_key(std::string(key));
    fact.set_cause(describe());
  };
  for (const uint32_t i : solver.recursions())
    add(graph.nodes[i].name, "recursion_depth", [&] { return Recursion(graph.nodes[i]); });
  for (const CallGraph::Node& node : graph.nodes) {
    for (const CallGraph::Gap& gap : node.gaps)
      add(gap.function, gap.key, [&] { return ShortName(node.name) + " has " + gap.cause; });
  }
  return facts;
}

}  // namespace

Stacks WorkOutStacks(const CallGraph& graph) {
  const Solver solver(graph);
  std::vector<CallStack> stacks(graph.functions);
  std::vector<std::string> causes(graph.nodes.size());
  for (uint32_t i = 0; i < stacks.size(); ++i) {
    const CallGraph::Node& node = graph.nodes[i];
    const Solver::State& state = solver[i];
    CallStack& stack = stacks[i];
    stack.set_name(ToUtf8(Demangle(node.name)));
    stack.set_module(node.module->reply.module_name());
    stack.set_file(node.file);
    stack.set_line(node.line);
    stack.set_frame_bytes(node.frame);
    stack.set_bytes(state.bytes);
    stack.set_is_entry(!node.is_called);
    const std::optional<uint32_t> next =
        state.next && *state.next >= graph.functions ? solver[*state.next].next : state.next;
    if (next) stack.set_next(*next);
    if (!state.cause) continue;
    const CallGraph::Node& cause = graph.nodes[*state.cause];
    std::string& why = causes[*state.cause];
    if (why.empty()) {
      why = cause.gaps.empty() ? Recursion(cause)
                               : ShortName(cause.name) + " has " + cause.gaps.front().cause;
    }
    stack.set_unbounded(why);
  }
  return {std::move(stacks), MissingFacts(graph, solver)};
}

std::vector<std::string> ChainOf(const std::vector<CallStack>& stacks, uint32_t first) {
  constexpr size_t kMaxNames = 64;
  std::vector<std::string> names;
  std::unordered_set<uint32_t> seen;
  for (uint32_t at = first;; at = stacks[at].next()) {
    names.push_back(names.size() < kMaxNames ? WithoutParameters(stacks[at].name()) : "...");
    if (!stacks[at].has_next() || !seen.insert(at).second || names.size() > kMaxNames) return names;
  }
}

std::string FormatBound(uint64_t bytes, const std::string& unbounded) {
  return absl::StrCat(bytes, unbounded.empty() ? "" : "+");
}

}  // namespace kiln::report
