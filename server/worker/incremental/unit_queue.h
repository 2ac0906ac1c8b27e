// The planner's side of its exchange with the daemon: it submits units, and hears of each result in
// whatever order they are ready. No unit's bytes may depend on that order.
#pragma once

#include <deque>
#include <functional>

#include "llvm/ADT/MapVector.h"
#include "server/worker/incremental/planner.h"
#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

// What a unit is made of. Its members stay in the order in which they were first added.
struct UnitSpec {
  struct Member {
    Recipe::Role role;
    EncodedGlobal* encoded;
  };

  // Unless it is a member already.
  void Declare(Symbol& symbol, EncodedGlobal& encoded);
  // Says whether it is new, or was only declared.
  bool Define(Symbol& symbol, EncodedGlobal& encoded, Recipe::Role role);
  // Declares a symbol as the input had it, or imports it if it is a constant.
  void Mention(Symbol& symbol);
  // Defines a variable, and declares all that its value names.
  void Import(Symbol& symbol, Recipe::Role role);

  Recipe::Step step;
  llvm::SmallMapVector<Symbol*, Member, 16> members{};
  std::string module_assembly{};
};

class UnitQueue {
 public:
  // The result lives as long as the queue.
  using OnResult = std::function<absl::Status(UnitResult&)>;

  UnitQueue(const Prelude& prelude, UnitExchange exchange);

  void Submit(const UnitSpec& spec, OnResult on_result);
  // Returns once every unit has its result, those that are submitted meanwhile too.
  absl::Status Drain();

 private:
  uint32_t Send(Part& part);

  const UnitExchange exchange_;
  worker::UnitRequests requests_;
  uint32_t parts_ = 0;
  std::deque<OnResult> handlers_;
  std::deque<UnitResult> results_;
};

}  // namespace kiln::incremental
