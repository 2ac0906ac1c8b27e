#include "server/worker/search/inlining.h"

#include "llvm/IR/InstIterator.h"
#include "server/worker/compile/excerpt.h"

namespace kiln::search {
namespace {

using llvm::Function;

// In instructions. A small callee may pay at any call, and a larger one only if it then goes.
constexpr unsigned kMaxSmallCallee = 16, kMaxCalleeThatGoes = 200, kMaxCallsOfOneThatGoes = 3;
// Each is another compile of the caller.
constexpr size_t kMaxCallees = 8;
// The caller's frame grows by the callee's locals, on every path and at each level of a recursion.
constexpr uint64_t kMaxLocalBytes = 64;

bool MayGo(const Function& callee) { return callee.hasLocalLinkage() && !callee.hasAddressTaken(); }

uint64_t LocalBytes(const Function& function) {
  uint64_t bytes = 0;
  for (const llvm::Instruction& instruction : function.getEntryBlock()) {
    if (const auto* local = dyn_cast<llvm::AllocaInst>(&instruction)) {
      const auto size = local->getAllocationSize(function.getDataLayout());
      bytes += size && size->isFixed() ? size->getFixedValue() : kMaxLocalBytes + 1;
    }
  }
  return bytes;
}

class Inliner {
 public:
  Inliner(llvm::ArrayRef<Function*> functions, Editor& editor) : editor_(editor) {
    for (Function* function : functions) nodes_[function].size = function->getInstructionCount();
    for (auto& [function, node] : nodes_) {
      node.may_go = MayGo(*function);
      node.is_candidate =
          LocalBytes(*function) <= kMaxLocalBytes &&
          (node.size <= kMaxSmallCallee || (node.may_go && node.size <= kMaxCalleeThatGoes &&
                                            !function->hasNUsesOrMore(kMaxCallsOfOneThatGoes + 1)));
    }
    for (Function* function : functions) FindCallees(*function);
    editor.Forget();
  }

  void Measure(TaskQueue& queue) {
    std::vector<std::pair<Function*, TaskQueue::Number>> tasks;
    for (const auto& [function, node] : nodes_) {
      if (node.callees.empty() && (!node.may_go || node.calls == 0)) continue;
      std::vector<const Function*> bodies = {function};
      llvm::append_range(bodies, node.callees);
      tasks.emplace_back(function,
                         queue.Submit(Task::INLINING, Excerpt(*function->getParent(), bodies)));
    }
    for (const auto& [function, task] : tasks) {
      const Finding& finding = queue.Await(task);
      Node& node = nodes_[function];
      node.bytes = static_cast<int64_t>(finding.code_bytes());
      for (int i = 0; Function* callee : node.callees)
        nodes_[callee].growths.emplace_back(function,
                                            finding.compiles() ? finding.growths(i++) : INT32_MAX);
    }
  }

  // A function is either inlined or inlined into, since the two were measured apart.
  llvm::MapVector<const Function*, int64_t> Choose() {
    std::vector<Plan> plans;
    for (Function* callee : nodes_.keys()) plans.push_back(PlanFor(*callee));
    std::ranges::sort(
        plans, {}, [](const Plan& plan) { return std::pair(-plan.gain, plan.callee->getName()); });
    llvm::MapVector<const Function*, int64_t> gains;
    for (const Plan& first : plans) {
      if (first.gain <= 0 || !nodes_[first.callee].chosen.empty()) continue;
      const Plan plan = PlanFor(*first.callee);
      if (plan.gain <= 0) continue;
      for (Function* caller : plan.callers) nodes_[caller].chosen.push_back(plan.callee);
      nodes_[plan.callee].is_inlined = true;
      gains[plan.callee] = plan.gain;
    }
    return gains;
  }

  void ChooseAll() {
    for (auto& [function, node] : nodes_) {
      if (node.is_inlined) continue;
      for (Function* callee : node.callees) {
        if (!nodes_[callee].chosen.empty()) continue;
        node.chosen.push_back(callee);
        nodes_[callee].is_inlined = true;
      }
    }
  }

  void Inline() {
    for (const auto& [function, node] : nodes_) {
      if (!node.chosen.empty()) editor_.Inline(*function, node.chosen);
    }
  }

 private:
  struct Node {
    unsigned size = 0;
    bool may_go = false;
    bool is_candidate = false;
    // As a caller.
    std::vector<Function*> callees;
    std::vector<const Function*> chosen;
    // As a callee: how many of its calls are on trial, and what it adds to each caller.
    unsigned calls = 0;
    std::vector<std::pair<Function*, int64_t>> growths;
    int64_t bytes = 0;
    bool is_inlined = false;
  };
  struct Plan {
    Function* callee;
    std::vector<Function*> callers = {};
    int64_t gain = 0;
  };

  void FindCallees(Function& caller) {
    llvm::SmallMapVector<Function*, unsigned, kMaxCallees> calls;
    for (llvm::Instruction& instruction : llvm::instructions(caller)) {
      const auto* call = dyn_cast<llvm::CallBase>(&instruction);
      const auto* found = call != nullptr ? nodes_.find(call->getCalledFunction()) : nodes_.end();
      if (found != nodes_.end() && found->second.is_candidate &&
          editor_.InlinableCallee(instruction))
        ++calls[found->first];
    }
    std::vector<Function*> callees(calls.keys().begin(), calls.keys().end());
    std::ranges::sort(callees, {}, [this](Function* callee) {
      return std::tuple(!nodes_[callee].may_go, nodes_[callee].size, callee->getName());
    });
    callees.resize(std::min(callees.size(), kMaxCallees));
    for (Function* callee : callees) nodes_[callee].calls += calls[callee];
    nodes_[&caller].callees = std::move(callees);
  }

  // Into the callers that it shrinks, or into all if its own code then pays for the rest.
  Plan PlanFor(Function& callee) {
    const Node& node = nodes_[&callee];
    Plan some = {&callee};
    Plan all = {&callee, {}, node.bytes};
    bool goes = node.may_go && callee.hasNUses(node.calls) && !node.growths.empty();
    for (const auto& [caller, growth] : node.growths) {
      if (nodes_[caller].is_inlined) {
        goes = false;
        continue;
      }
      all.callers.push_back(caller);
      all.gain -= growth;
      if (growth >= 0) continue;
      some.callers.push_back(caller);
      some.gain -= growth;
    }
    return goes && all.gain > some.gain ? all : some;
  }

  Editor& editor_;
  llvm::MapVector<Function*, Node> nodes_;
};

}  // namespace

llvm::MapVector<const Function*, int64_t> InlineWhatPays(llvm::ArrayRef<Function*> functions,
                                                         Editor& editor, TaskQueue* queue) {
  Inliner inliner(functions, editor);
  llvm::MapVector<const Function*, int64_t> gains;
  if (queue != nullptr) {
    inliner.Measure(*queue);
    gains = inliner.Choose();
  } else {
    inliner.ChooseAll();
  }
  inliner.Inline();
  return gains;
}

}  // namespace kiln::search
