// Takes the file names out of a ThinLTO index, so that the same job in another link is the same
// request. LLD puts its process id in the name of each member of an archive.
//
// Each module is renamed to its rank among the names. LLVM imports in order of name, and nothing
// else about a name reaches the object.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::dtlto {

struct RenamedIndex {
  std::string bytes;
  // Each module's new name, by its path.
  std::map<std::string, std::string> names;
};

absl::StatusOr<RenamedIndex> RenameModules(std::string_view index);

}  // namespace kiln::dtlto
