// Reads a compile_commands.json.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/support/subprocess.h"

namespace kiln::lsp {

struct CompileCommand {
  std::string folder;
  Command words;
};

// The one in `folder`, or if that is empty the nearest above `source`, where it may be in a folder
// named build. Empty if there is none.
std::filesystem::path FindDatabase(const std::filesystem::path& source, const std::string& folder);

// Each of the commands that compile `source`.
absl::StatusOr<std::vector<CompileCommand>> ReadCommands(const std::filesystem::path& database,
                                                         const std::filesystem::path& source);

}  // namespace kiln::lsp
