// The last step of a join, once every unit's symbols are in: drops the locals that no unit defined
// or used, and points code at local twins of the symbols that must not be preempted.
#pragma once

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/StringSaver.h"
#include "server/worker/incremental/join/join.h"
#include "server/worker/incremental/join/joined_object.h"

namespace kiln::join {

// Fails if one unit needs a local symbol that it cannot have.
absl::Status FinalizeSymbols(JoinedObject& object, const Options& options,
                             llvm::StringSaver& names);

}  // namespace kiln::join
