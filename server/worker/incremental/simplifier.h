// LLVM's inliner, memoised. Each cycle of the call graph, which is mostly one function, is a unit
// that inlines its callees' results and is simplified. Its bytes hold those results and not the
// callees' input, so an edit spreads to callers only while it changes what they can see: the body
// of a small function, or the attributes of a large one.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "server/worker/incremental/symbols.h"
#include "server/worker/incremental/unit_queue.h"
#include "server/worker/incremental/worklist.h"

namespace kiln::incremental {

class Simplifier {
 public:
  using Callback = std::function<absl::Status()>;

  Simplifier(SymbolTable& table, UnitQueue& queue);

  // Calls `then` once all these function definitions are simplified, which may be at once.
  absl::Status Await(llvm::ArrayRef<Symbol*> functions, Callback then);
  // Null until it is simplified.
  EncodedGlobal* Simplified(const Symbol& function);

  // Callees first.
  std::vector<UnitResult*> Results() const;

 private:
  // A strongly connected component: functions that call each other, and so are simplified together.
  struct Scc {
    std::vector<Symbol*> members;
    // It sees the results of only those of lower rank, so that no two wait for each other. LLVM
    // orders them in the same way: by what they can reach at all, and then by what they call.
    std::pair<uint32_t, uint32_t> rank{};
    bool is_started = false;
    UnitResult* result = nullptr;
    std::vector<std::shared_ptr<Callback>> waiters{};
  };
  struct Function {
    Scc* scc = nullptr;
    // The one SCC that uses it, unless there are others.
    Scc* user = nullptr;
    bool has_other_users = false;
    std::optional<EncodedGlobal> simplified;
    uint32_t size = 0;
  };
  class Imports;

  void FindSccs();
  absl::Status TryToSubmit(Scc& scc);
  absl::Status Take(Scc& scc, UnitResult& result);

  SymbolTable& table_;
  UnitQueue& queue_;
  std::deque<Scc> sccs_;
  // By Symbol::index.
  std::vector<Function> functions_;
  Worklist<Scc> pending_;
};

}  // namespace kiln::incremental
