#include "client/library/find_program.h"

#include <unistd.h>

#include "absl/strings/str_split.h"
#include "proto/common/environment.h"

namespace kiln {

namespace fs = std::filesystem;

fs::path ProgramAt(const fs::path& path) {
  std::error_code error;
  if (access(path.c_str(), X_OK) != 0 || !fs::is_regular_file(path, error)) return {};
  return fs::canonical(path, error);
}

fs::path ProgramOnPath(const std::string& name) {
  for (const absl::string_view folder :
       absl::StrSplit(Environment("PATH"), ':', absl::SkipEmpty())) {
    if (fs::path program = ProgramAt(fs::path(std::string(folder)) / name); !program.empty())
      return program;
  }
  return {};
}

fs::path ProgramBesideOrOnPath(const std::string& name) {
  std::error_code error;
  fs::path beside = ProgramAt(fs::read_symlink("/proc/self/exe", error).replace_filename(name));
  return beside.empty() ? ProgramOnPath(name) : beside;
}

}  // namespace kiln
