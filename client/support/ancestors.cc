#include "client/support/ancestors.h"

#include <sstream>

#include "proto/common/file_io.h"

namespace kiln {

int64_t StatField(const std::filesystem::path& process, int number) {
  constexpr size_t kMaxBytes = 1 << 16;
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string status = ReadWholeFile(process / "stat", kMaxBytes).value_or("");
  std::istringstream fields(status.substr(status.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < number; ++field) fields >> skipped;
  int64_t value = 0;
  fields >> value;
  return value;
}

std::vector<std::filesystem::path> Ancestors() {
  constexpr int kParentField = 4;
  std::vector<std::filesystem::path> ancestors;
  for (std::filesystem::path process = "/proc/self";;) {
    const int64_t parent = StatField(process, kParentField);
    if (parent <= 0) return ancestors;
    process = ancestors.emplace_back("/proc/" + std::to_string(parent));
  }
}

}  // namespace kiln
