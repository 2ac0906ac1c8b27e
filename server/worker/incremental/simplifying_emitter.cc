#include "server/worker/incremental/emitter.h"

namespace kiln::incremental {

absl::Status SimplifyingEmitter::SubmitCode(const Group& group) {
  UnitSpec spec{.step = Recipe::FINISH};
  std::vector<Symbol*> missing;
  const auto latest = [&](Symbol& symbol) -> EncodedGlobal& {
    if (!symbol.IsFunctionDefinition()) return *symbol.original;
    if (EncodedGlobal* simplified = simplifier_.Simplified(symbol)) return *simplified;
    missing.push_back(&symbol);
    return *symbol.original;
  };
  const auto retry = [this, &group] { return SubmitCode(group); };
  for (Symbol* member : group.members) spec.Define(*member, latest(*member), member->owned_role);
  if (!missing.empty()) return simplifier_.Await(missing, retry);

  for (Symbol* member : group.members) {
    for (const auto& [symbol, usage] : latest(*member).references) {
      spec.Mention(*symbol);
      // For the attributes that it has been found to have.
      if (usage != ir_codec::Usage::kAddress) spec.members[symbol].encoded = &latest(*symbol);
      RETURN_IF_ERROR(Need(*symbol));
    }
  }
  if (!missing.empty()) return simplifier_.Await(missing, retry);
  Submit(spec, Position(group));
  return SubmitDataIfKnown();
}

}  // namespace kiln::incremental
