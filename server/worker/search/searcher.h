// A search, as seen by the job that has the module. It is an ordinary whole compile that stops
// after inlining, has other workers try settings on an excerpt of each function, and goes on with
// the best for each. So the outliner, debug information, remarks and every kind of output are
// LLVM's own, and what a trial finds is cached under that function's IR alone.
//
// A trial only foretells the result. Another worker compiles the module as stock LLVM would, and
// the searched module is kept only if it really is better.
#pragma once

#include <memory>
#include <optional>

#include "server/job/exchange.h"
#include "server/worker/compile/steering.h"

namespace kiln::search {

// It ends the compile with UNIMPLEMENTED and a reason, if the module is to be compiled without it.
class Searcher : public Steering {
 public:
  static std::unique_ptr<Searcher> Create(const v1::CompileRequest& job, UnitExchange exchange);

  // Set if that compile must be stock's: its code after linking.
  virtual std::optional<uint64_t> stock_bytes() const = 0;
};

}  // namespace kiln::search
