#include "server/worker/incremental/simplifier.h"

#include "llvm/ADT/SCCIterator.h"
#include "proto/common/status.h"
#include "server/worker/incremental/cuttable.h"

namespace kiln::incremental {
namespace {

using ir_codec::Usage;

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

// Visits the cycles among calls, or among all references, each after those that it reaches.
void VisitCycles(SymbolTable& table, bool follows_addresses,
                 llvm::function_ref<void(std::vector<Symbol*>)> visit) {
  std::vector<Node> nodes(table.symbols().size());
  Node root;
  for (Symbol& symbol : table.symbols()) {
    if (!symbol.original || !(symbol.IsFunctionDefinition() || symbol.IsImportedConstant()))
      continue;
    Node& node = *root.edges.emplace_back(&nodes[symbol.index]);
    node.symbol = &symbol;
    for (const auto& reference : symbol.original->references) {
      if (follows_addresses || reference.usage != Usage::kAddress)
        node.edges.push_back(&nodes[reference.symbol->index]);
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

// Gathers a SCC's unit: its functions, and all that they could come to inline. What it takes
// only grows as results arrive, so the units that it asks for never depend on their order.
class Simplifier::Imports {
 public:
  Imports(Simplifier& simplifier, Scc& scc) : functions_(simplifier.functions_), scc_(scc) {
    for (Symbol* member : scc.members) Define(*member, *member->original, Recipe::OWNED, 0);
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
  // Callees that are not simplified yet. Until there are none, `spec` is incomplete.
  std::vector<Symbol*> missing;

 private:
  void Define(Symbol& symbol, EncodedGlobal& encoded, Recipe::Role role, uint32_t depth) {
    spec.Define(symbol, encoded, role);
    const auto [least, is_new] = depths_.try_emplace(&symbol, depth);
    if (is_new || depth < least->second) bodies_.emplace_back(&encoded, least->second = depth);
  }

  void Visit(const EncodedGlobal& body, uint32_t depth) {
    calls_indirectly_ |= body.calls_indirectly;
    for (const auto& [symbol, usage, accesses] : body.references) {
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
    if (known.scc == nullptr || known.scc->rank >= scc_.rank) return;
    const auto& function = *cast<llvm::Function>(callee.value);
    // A function that the linker may replace is inlined only where a call forces that.
    if (function.isInterposable() && usage != Usage::kForcedCall) return;
    if (!known.simplified) return missing.push_back(&callee);

    spec.members[&callee].encoded = &*known.simplified;
    const bool is_forced =
        usage == Usage::kForcedCall || function.hasFnAttribute(llvm::Attribute::AlwaysInline);
    if (depth == kMaxImportDepth ||
        (!is_forced && function.hasFnAttribute(llvm::Attribute::NoInline)))
      return;
    if (callee.is_local && !callee.is_root && known.user == &scc_ && !known.has_other_users) {
      Define(callee, *known.simplified, Recipe::IMPORTED_ALONE, depth + 1);
    } else if (is_forced || known.size <=
                                (usage == Usage::kCall ? kMaxImport : kMaxImportWithConstant) >>
                                depth) {
      Define(callee, *known.simplified, Recipe::IMPORTED, depth + 1);
    }
  }

  std::vector<Function>& functions_;
  const Scc& scc_;
  // For each function that has been seen, the number of calls that lead to it.
  llvm::SmallDenseMap<const Symbol*, uint32_t, 16> depths_;
  std::deque<std::pair<const EncodedGlobal*, uint32_t>> bodies_;
  std::vector<std::pair<Symbol*, uint32_t>> addresses_;
  bool calls_indirectly_ = false;
};

Simplifier::Simplifier(SymbolTable& table, UnitQueue& queue)
    : table_(table), queue_(queue), functions_(table.symbols().size()) {
  FindSccs();
  for (const Symbol& user : table.symbols()) {
    if (!user.original) continue;
    Scc* scc = functions_[user.index].scc;
    for (const auto& reference : user.original->references) {
      Function& used = functions_[reference.symbol->index];
      used.has_other_users |= scc == nullptr || (used.user && used.user != scc);
      used.user = scc;
    }
  }
}

void Simplifier::FindSccs() {
  std::vector<uint32_t> reach_order(functions_.size());
  uint32_t next = 0;
  VisitCycles(table_, /*follows_addresses=*/true, [&](const std::vector<Symbol*>& cycle) {
    ++next;
    for (const Symbol* function : cycle) reach_order[function->index] = next;
  });
  VisitCycles(table_, /*follows_addresses=*/false, [&](std::vector<Symbol*> cycle) {
    std::ranges::sort(cycle, {}, &Symbol::name);
    Scc& scc = sccs_.emplace_back(std::move(cycle));
    auto& [order, height] = scc.rank;
    order = reach_order[scc.members.front()->index];
    for (const Symbol* member : scc.members) {
      for (const auto& [callee, usage, accesses] : member->original->references) {
        const Scc* lower = functions_[callee->index].scc;
        if (usage != Usage::kAddress && lower != nullptr && lower->rank.first == order)
          height = std::max(height, lower->rank.second + 1);
      }
    }
    for (const Symbol* member : scc.members) functions_[member->index].scc = &scc;
  });
}

absl::Status Simplifier::Await(llvm::ArrayRef<Symbol*> functions, Callback then) {
  // Each SCC that it waits for holds a share, and the last to finish calls it.
  const auto waiter = std::make_shared<Callback>(std::move(then));
  for (const Symbol* function : functions) {
    Scc* scc = functions_[function->index].scc;
    if (scc == nullptr)
      return Uncuttable("a pass added a call to an unused function: " + function->name());
    if (scc->result != nullptr) continue;
    scc->waiters.push_back(waiter);
    if (!std::exchange(scc->is_started, true)) pending_.Add(*scc);
  }
  if (waiter.use_count() == 1) return (*waiter)();
  return pending_.Drain([this](Scc& scc) { return TryToSubmit(scc); });
}

absl::Status Simplifier::TryToSubmit(Scc& scc) {
  const Imports imports(*this, scc);
  if (!imports.missing.empty())
    return Await(imports.missing, [this, &scc] { return TryToSubmit(scc); });
  queue_.Submit(imports.spec, [this, &scc](UnitResult& result) { return Take(scc, result); });
  return absl::OkStatus();
}

absl::Status Simplifier::Take(Scc& scc, UnitResult& result) {
  for (auto [member, function] : llvm::zip_equal(scc.members, *result.mutable_functions())) {
    Function& known = functions_[member->index];
    known.size = function.size();
    EncodedGlobal& encoded = known.simplified.emplace();
    encoded.declaration.bytes = std::move(*function.mutable_declaration());
    encoded.definition.bytes = std::move(*function.mutable_definition());
    encoded.calls_indirectly = function.calls_indirectly();
    for (const auto& [name, usage, accesses] :
         llvm::zip_equal(function.references(), function.usages(), function.accesses())) {
      // If the module lacks the symbol, the simplified definition declares it itself.
      Symbol* symbol = table_.Find(name);
      if (symbol == nullptr) continue;
      if (!symbol->original) RETURN_IF_ERROR(table_.Reach(*symbol));
      encoded.references.push_back({symbol, static_cast<Usage>(usage), accesses});
    }
  }
  scc.result = &result;
  for (std::shared_ptr<Callback>& share : std::exchange(scc.waiters, {})) {
    const std::shared_ptr<Callback> waiter = std::move(share);
    if (waiter.use_count() == 1) RETURN_IF_ERROR((*waiter)());
  }
  return absl::OkStatus();
}

EncodedGlobal* Simplifier::Simplified(const Symbol& function) {
  std::optional<EncodedGlobal>& simplified = functions_[function.index].simplified;
  return simplified ? &*simplified : nullptr;
}

std::vector<UnitResult*> Simplifier::Results() const {
  std::vector<UnitResult*> results;
  for (const Scc& scc : sccs_) {
    if (scc.result != nullptr) results.push_back(scc.result);
  }
  return results;
}

}  // namespace kiln::incremental
