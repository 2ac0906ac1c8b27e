#include "server/worker/incremental/simplifier.h"

#include "llvm/ADT/SCCIterator.h"
#include "proto/common/status.h"
#include "server/worker/incremental/cuttable.h"

namespace kiln::incremental {
namespace {

using pieces::Usage;

// The largest callee that a unit is shown, in instructions. LLVM inlines about 45 to 100, but does
// not count those that constant arguments make dead. Each import is a way for an edit to spread.
constexpr uint32_t kMaxImport = 120;
constexpr uint32_t kMaxImportWithConstant = 400;
// A callee's callee has been turned down once already. Halving the limits at each step also keeps a
// long chain of calls from being imported by every function along it.
constexpr uint32_t kMaxImportDepth = 8;

struct Node {
  Symbol* symbol = nullptr;
  std::vector<Node*> edges;
};

struct NodeTraits {
  using NodeRef = Node*;
  using ChildIteratorType = std::vector<Node*>::iterator;
  // NOLINTBEGIN(readability-identifier-naming): LLVM's names.
  static NodeRef getEntryNode(Node* root) { return root; }
  static ChildIteratorType child_begin(NodeRef node) { return node->edges.begin(); }
  static ChildIteratorType child_end(NodeRef node) { return node->edges.end(); }
  // NOLINTEND(readability-identifier-naming)
};

// Visits the cycles among references of at least this usage, each after those that it reaches.
void VisitCycles(SymbolTable& table, Usage least,
                 llvm::function_ref<void(std::vector<Symbol*>)> visit) {
  std::vector<Node> nodes(table.symbols().size());
  Node root;
  for (Symbol& symbol : table.symbols()) {
    if (!symbol.original || !(symbol.IsFunctionDefinition() || symbol.IsImportedConstant()))
      continue;
    Node& node = *root.edges.emplace_back(&nodes[symbol.index]);
    node.symbol = &symbol;
    for (const auto& reference : symbol.original->references) {
      if (reference.usage >= least) node.edges.push_back(&nodes[reference.symbol->index]);
    }
  }
  for (auto cycle = llvm::scc_iterator<Node*, NodeTraits>::begin(&root); !cycle.isAtEnd();
       ++cycle) {
    std::vector<Symbol*> functions;
    for (const Node* node : *cycle) {
      if (node->symbol && node->symbol->IsFunctionDefinition()) functions.push_back(node->symbol);
    }
    if (!functions.empty()) visit(std::move(functions));
  }
}

}  // namespace

// Gathers a component's unit: its functions, and all that they could come to inline. What it takes
// only grows as results arrive, so the units that it asks for never depend on their order.
class Simplifier::Imports {
 public:
  Imports(Simplifier& simplifier, Component& component)
      : functions_(simplifier.functions_), component_(component) {
    for (Symbol* member : component.members) Define(*member, *member->original, Recipe::OWNED, 0);
    while (!bodies_.empty() || (calls_indirectly_ && !addresses_.empty())) {
      if (bodies_.empty()) {
        // Once inlined, an indirect call may turn out to be to one of these.
        for (const auto& [function, depth] : std::exchange(addresses_, {}))
          Call(*function, Usage::kCall, depth);
      } else {
        Visit(*bodies_.front().first, bodies_.front().second);
        bodies_.pop_front();
      }
    }
  }

  UnitSpec spec{.step = Recipe::SIMPLIFY};
  // If there are any, the spec is not complete.
  std::vector<Symbol*> missing;

 private:
  void Define(Symbol& symbol, Version& version, Recipe::Role role, uint32_t depth) {
    spec.Define(symbol, version, role);
    const auto [least, is_new] = depths_.try_emplace(&symbol, depth);
    if (is_new || depth < least->second) bodies_.emplace_back(&version, least->second = depth);
  }

  void Visit(const Version& body, uint32_t depth) {
    calls_indirectly_ |= body.calls_indirectly;
    for (const auto& [symbol, usage] : body.references) {
      spec.Mention(*symbol);
      if (usage != Usage::kAddress) {
        Call(*symbol, usage, depth);
      } else if (symbol->IsImportedConstant()) {
        for (const auto& entry : symbol->original->references)
          addresses_.emplace_back(entry.symbol, depth);
      } else {
        addresses_.emplace_back(symbol, depth);
      }
    }
  }

  void Call(Symbol& callee, Usage usage, uint32_t depth) {
    Function& known = functions_[callee.index];
    if (known.component == nullptr || known.component->rank >= component_.rank) return;
    const auto& function = *cast<llvm::Function>(callee.value);
    // Even one that the linker may replace is inlined, if it must be.
    if (function.isInterposable() && usage != Usage::kForcedCall) return;
    if (!known.simplified) return missing.push_back(&callee);

    spec.members[&callee].version = &*known.simplified;
    const bool is_forced =
        usage == Usage::kForcedCall || function.hasFnAttribute(llvm::Attribute::AlwaysInline);
    if (depth == kMaxImportDepth ||
        (!is_forced && function.hasFnAttribute(llvm::Attribute::NoInline)))
      return;
    if (callee.is_local && !callee.is_root && known.user == &component_ && !known.has_other_users) {
      Define(callee, *known.simplified, Recipe::IMPORTED_ALONE, depth + 1);
    } else if (is_forced || known.size <=
                                (usage == Usage::kCall ? kMaxImport : kMaxImportWithConstant) >>
                                depth) {
      Define(callee, *known.simplified, Recipe::IMPORTED, depth + 1);
    }
  }

  std::vector<Function>& functions_;
  const Component& component_;
  // Each with the number of calls that lead to it.
  llvm::SmallDenseMap<const Symbol*, uint32_t, 16> depths_;
  std::deque<std::pair<const Version*, uint32_t>> bodies_;
  std::vector<std::pair<Symbol*, uint32_t>> addresses_;
  bool calls_indirectly_ = false;
};

Simplifier::Simplifier(SymbolTable& table, UnitQueue& queue)
    : table_(table), queue_(queue), functions_(table.symbols().size()) {
  FindComponents();
  for (const Symbol& user : table.symbols()) {
    if (!user.original) continue;
    Component* component = functions_[user.index].component;
    for (const auto& reference : user.original->references) {
      Function& used = functions_[reference.symbol->index];
      used.has_other_users |= component == nullptr || (used.user && used.user != component);
      used.user = component;
    }
  }
}

void Simplifier::FindComponents() {
  std::vector<uint32_t> reach_order(functions_.size());
  uint32_t next = 0;
  VisitCycles(table_, Usage::kAddress, [&](const std::vector<Symbol*>& cycle) {
    ++next;
    for (const Symbol* function : cycle) reach_order[function->index] = next;
  });
  VisitCycles(table_, Usage::kCall, [&](std::vector<Symbol*> cycle) {
    std::ranges::sort(cycle, {}, &Symbol::name);
    Component& component = components_.emplace_back(std::move(cycle));
    auto& [order, height] = component.rank;
    order = reach_order[component.members.front()->index];
    for (const Symbol* member : component.members) {
      for (const auto& [callee, usage] : member->original->references) {
        const Component* lower = functions_[callee->index].component;
        if (usage != Usage::kAddress && lower != nullptr && lower->rank.first == order)
          height = std::max(height, lower->rank.second + 1);
      }
    }
    for (const Symbol* member : component.members) functions_[member->index].component = &component;
  });
}

absl::Status Simplifier::Await(llvm::ArrayRef<Symbol*> functions, Callback then) {
  // Each component that it waits for holds a share, and the last to finish calls it.
  const auto waiter = std::make_shared<Callback>(std::move(then));
  for (const Symbol* function : functions) {
    Component* component = functions_[function->index].component;
    if (component == nullptr)
      return Uncuttable("a pass added a call to its unused function " + function->name());
    if (component->result != nullptr) continue;
    component->waiters.push_back(waiter);
    if (!std::exchange(component->is_started, true)) pending_.push_back(component);
  }
  return waiter.use_count() == 1 ? (*waiter)() : StartPending();
}

absl::Status Simplifier::StartPending() {
  if (std::exchange(is_starting_, true)) return absl::OkStatus();
  while (!pending_.empty()) {
    Component& component = *pending_.back();
    pending_.pop_back();
    RETURN_IF_ERROR(TryToOrder(component));
  }
  is_starting_ = false;
  return absl::OkStatus();
}

absl::Status Simplifier::TryToOrder(Component& component) {
  const Imports imports(*this, component);
  if (!imports.missing.empty())
    return Await(imports.missing, [this, &component] { return TryToOrder(component); });
  queue_.Order(imports.spec,
               [this, &component](UnitResult& result) { return Take(component, result); });
  return absl::OkStatus();
}

absl::Status Simplifier::Take(Component& component, UnitResult& result) {
  for (auto [member, function] : llvm::zip_equal(component.members, *result.mutable_functions())) {
    Function& known = functions_[member->index];
    known.size = function.size();
    Version& version = known.simplified.emplace();
    version.declaration.bytes = std::move(*function.mutable_declaration());
    version.definition.bytes = std::move(*function.mutable_definition());
    version.calls_indirectly = function.calls_indirectly();
    for (const auto& [name, usage] : llvm::zip_equal(function.references(), function.usages())) {
      // If the module lacks it, the definition declares it.
      Symbol* symbol = table_.Find(name);
      if (symbol == nullptr) continue;
      if (!symbol->original) RETURN_IF_ERROR(table_.Reach(*symbol));
      version.references.push_back({symbol, static_cast<Usage>(usage)});
    }
  }
  component.result = &result;
  for (std::shared_ptr<Callback>& share : std::exchange(component.waiters, {})) {
    const std::shared_ptr<Callback> waiter = std::move(share);
    if (waiter.use_count() == 1) RETURN_IF_ERROR((*waiter)());
  }
  return absl::OkStatus();
}

Version* Simplifier::Simplified(const Symbol& function) {
  std::optional<Version>& simplified = functions_[function.index].simplified;
  return simplified ? &*simplified : nullptr;
}

std::vector<UnitResult*> Simplifier::Results() const {
  std::vector<UnitResult*> results;
  for (const Component& component : components_) {
    if (component.result != nullptr) results.push_back(component.result);
  }
  return results;
}

}  // namespace kiln::incremental
