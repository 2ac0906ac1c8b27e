// CutStrategy::kSimplifyBottomUp: a unit finishes a simplified function, and calls the others.
#pragma once

#include "server/worker/incremental/emitter.h"
#include "server/worker/incremental/simplifier.h"

namespace kiln::incremental {

class SimplifyingEmitter final : public Emitter {
 public:
  SimplifyingEmitter(SymbolTable& table, UnitQueue& queue)
      : Emitter(table, queue), simplifier_(table, queue) {}

  std::vector<UnitResult*> EarlierResults() const override { return simplifier_.Results(); }

 private:
  absl::Status SubmitCode(const Group& group) override;

  Simplifier simplifier_;
};

}  // namespace kiln::incremental
