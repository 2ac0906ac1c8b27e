#include "client/driver/linked_clang.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/driver/answers.h"
#include "client/driver/clang_build.h"
#include "proto/common/environment.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

bool HasBuildId(const std::string& head, const char* id) {
  return absl::StrContains(head, absl::HexStringToBytes(id));
}

// Looks where the loader would.
std::string HeadOfLibrary(const fs::path& compiler, const fs::path& installed) {
  const std::string variable = Environment("LD_LIBRARY_PATH");
  std::vector<std::string> folders;
  if (!variable.empty()) folders = absl::StrSplit(variable, absl::ByAnyChar(":;"));
  folders.push_back(compiler.parent_path() / "../lib");
  for (const std::string& folder : folders) {
    if (std::string head = HeadOfProgram(folder / installed.filename()); !head.empty()) return head;
  }
  return HeadOfProgram(installed);
}

}  // namespace

std::optional<Local> WhyNotLinked(const fs::path& compiler) {
  const std::string head = HeadOfProgram(compiler);
  // A script around clang can take flags from anywhere.
  if (head.empty()) return Local{Local::Kind::kUnknownTarget, "other compiler"};
  const auto is_loaded = [&](const BuiltFile& library) {
    return HasBuildId(HeadOfLibrary(compiler, library.path), library.build_id);
  };
  if (HasBuildId(head, kClang.build_id) && std::ranges::all_of(kClangLibraries, is_loaded))
    return std::nullopt;
  return Local{Local::Kind::kUnknownTarget, "other clang version",
               "Kiln holds the clang " KILN_LLVM_VERSION " that was at " +
                   std::string(kClang.path) +
                   " when it was built; use that one, or build Kiln again\n"};
}

}  // namespace kiln::cc
