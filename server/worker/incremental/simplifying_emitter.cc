#include "proto/common/status.h"
#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/emitter.h"

namespace kiln::incremental {

absl::StatusOr<std::vector<UnitResult*>> SimplifyingEmitter::Run() {
  for (Symbol& symbol : table().symbols()) {
    if (symbol.is_root) RETURN_IF_ERROR(Discover(symbol));
  }
  RETURN_IF_ERROR(queue().Drain());
  for (const Symbol& symbol : table().symbols()) {
    if (!symbol.CanBeEmitted()) continue;
    const Group& group = table().GroupOf(symbol);
    if (group.members.front() == &symbol && finished_.contains(&group) && HasCode(group))
      Finish(group);
  }
  RETURN_IF_ERROR(queue().Drain());
  return Emitter::Run();
}

absl::Status SimplifyingEmitter::Discover(Symbol& symbol) {
  if (!symbol.CanBeEmitted() || !finished_.try_emplace(&table().GroupOf(symbol)).second)
    return absl::OkStatus();
  unexplored_.Add(table().GroupOf(symbol));
  return unexplored_.Drain([this](const Group& group) { return Explore(group); });
}

absl::Status SimplifyingEmitter::Explore(const Group& group) {
  std::vector<Symbol*> functions;
  llvm::copy_if(group.members, std::back_inserter(functions),
                std::mem_fn(&Symbol::IsFunctionDefinition));
  return simplifier_.Await(functions, [this, &group] {
    for (Symbol* member : group.members) {
      for (const auto& [symbol, usage, accesses] : Latest(*member).references) {
        accesses_[symbol] |= accesses;
        RETURN_IF_ERROR(Discover(*symbol));
      }
    }
    return absl::OkStatus();
  });
}

EncodedGlobal& SimplifyingEmitter::Latest(Symbol& symbol) {
  EncodedGlobal* simplified = simplifier_.Simplified(symbol);
  return simplified != nullptr ? *simplified : *symbol.original;
}

void SimplifyingEmitter::Finish(const Group& group) {
  UnitSpec spec{.step = Recipe::FINISH};
  for (Symbol* member : group.members) spec.Define(*member, Latest(*member), member->owned_role);
  for (Symbol* member : group.members) {
    for (const auto& [symbol, usage, accesses] : Latest(*member).references) {
      Mention(*symbol, spec);
      // For the attributes that it has been found to have.
      if (usage != ir_codec::Usage::kAddress) spec.members[symbol].encoded = &Latest(*symbol);
    }
  }
  queue().Submit(spec, [this, &group](UnitResult& result) {
    finished_[&group] = &result;
    return absl::OkStatus();
  });
}

void SimplifyingEmitter::Mention(Symbol& symbol, UnitSpec& spec) const {
  const auto* variable = dyn_cast<llvm::GlobalVariable>(symbol.value);
  const uint32_t accesses = accesses_.lookup(&symbol);
  if (variable != nullptr && symbol.is_local && !symbol.is_root && !variable->isConstant() &&
      variable->hasDefinitiveInitializer() && !variable->hasSection() &&
      (accesses & kEscapes) == 0 && table().GroupOf(symbol).members.size() == 1) {
    const uint32_t changes =
        kWrites | (variable->getInitializer()->isNullValue() ? 0 : kWritesZero);
    if ((accesses & kReads) == 0) {
      spec.members.try_emplace(&symbol, Recipe::UNREAD, symbol.original.get());
    } else if ((accesses & changes) == 0 && symbol.HasSmallValue()) {
      symbol.is_unwritten = true;
      spec.Import(symbol, Recipe::UNWRITTEN);
    }
  }
  spec.Mention(symbol);
}

absl::Status SimplifyingEmitter::SubmitCode(const Group& group) {
  UnitResult* result = finished_.lookup(&group);
  if (result == nullptr) return Uncuttable("its data names a function that was not compiled");
  Keep(*result, Position(group));
  for (const std::string& name : result->survivors()) {
    Symbol* symbol = table().FindByObjectName(name);
    // What only assembly or the back end names, a whole compile does not keep either.
    if (symbol != nullptr && symbol->CanBeEmitted() &&
        finished_.contains(&table().GroupOf(*symbol)))
      RETURN_IF_ERROR(Need(*symbol));
  }
  return SubmitDataIfKnown();
}

}  // namespace kiln::incremental
