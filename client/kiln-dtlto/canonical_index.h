// Takes the accidents of one link out of a ThinLTO index, so that the same job in another link is
// the same request. LLD puts its process id in the name of each member of an archive, and numbers
// the summaries in the order of a hash table that depends on those names.
//
// Each module is renamed to its rank among the names. LLVM imports in order of name, and nothing
// else about a name reaches the object. Values are numbered by their GUIDs.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace kiln::dtlto {

struct CanonicalIndex {
  std::string bytes;
  // Each module's new name, by its path.
  std::map<std::string, std::string> names;
};

absl::StatusOr<CanonicalIndex> Canonicalize(std::string index);

}  // namespace kiln::dtlto
