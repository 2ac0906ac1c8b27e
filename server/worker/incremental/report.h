// Adds up the units' remarks, diagnostics and statistics, under the names that the input had.
#pragma once

#include "server/worker/compile/compilation.h"
#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

void AddReports(llvm::ArrayRef<UnitResult*> results, SymbolTable& table,
                const LoadedModule& loaded);

}  // namespace kiln::incremental
