#include "server/worker/incremental/cuttable.h"
#include "server/worker/incremental/emitter.h"

namespace kiln::incremental {

absl::StatusOr<std::vector<UnitResult*>> CopyingEmitter::Run() {
  for (const Symbol& symbol : table().symbols()) {
    if (symbol.original) RETURN_IF_ERROR(CheckCalleesAreKnown(symbol));
  }
  return Emitter::Run();
}

absl::Status CopyingEmitter::SubmitCode(const Group& group) {
  UnitSpec spec{.step = Recipe::COMPILE};
  std::deque<Symbol*> bodies(group.members.begin(), group.members.end());
  for (Symbol* member : group.members) spec.Define(*member, *member->original, member->owned_role);
  llvm::SmallDenseMap<const Symbol*, uint32_t> users;
  for (; !bodies.empty(); bodies.pop_front()) {
    for (const auto& [symbol, usage, accesses] : bodies.front()->original->references) {
      ++users[symbol];
      if (!symbol->is_copied) {
        spec.Mention(*symbol);
      } else if (spec.Define(*symbol, *symbol->original, Recipe::COPIED)) {
        bodies.push_back(symbol);
      }
    }
  }
  for (auto& [symbol, member] : spec.members) {
    if (member.role == Recipe::COPIED && symbol->IsFunctionDefinition() &&
        (!symbol->is_local || users[symbol] < symbol->users)) {
      member.role = Recipe::COPIED_SHARED;
    }
  }
  Submit(spec, Position(group), [this](const UnitResult& result) {
    for (const std::string& name : result.survivors()) {
      Symbol* symbol = table().Find(name);
      // A whole compile would export an inline function that it did not inline.
      if (symbol != nullptr &&
          (!symbol->is_copied || (symbol->IsFunctionDefinition() && !symbol->is_local &&
                                  !symbol->value->hasHiddenVisibility()))) {
        RETURN_IF_ERROR(Need(*symbol));
      }
    }
    return SubmitDataIfKnown();
  });
  return absl::OkStatus();
}

}  // namespace kiln::incremental
