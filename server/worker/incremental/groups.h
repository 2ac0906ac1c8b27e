// The globals that must be emitted by one unit: a comdat, an alias and its target, and the lists of
// constructors with the globals that their entries belong to. Where callees are copied, a unit also
// takes an exported function that only it calls, which would otherwise be compiled twice.
#pragma once

#include <memory>
#include <vector>

#include "server/worker/incremental/symbols.h"

namespace kiln::incremental {

// By Symbol::index. Null for a symbol that cannot be emitted.
std::vector<std::shared_ptr<Group>> FindGroups(SymbolTable& table);

}  // namespace kiln::incremental
