#include "client/support/ancestors.h"

#include <sstream>

#include "proto/common/file_io.h"

namespace kiln {

std::vector<std::filesystem::path> Ancestors() {
  constexpr size_t kMaxBytes = 1 << 16;
  std::vector<std::filesystem::path> ancestors;
  for (std::filesystem::path process = "/proc/self";;) {
    // "PID (NAME) STATE PARENT ...", where the name may hold anything.
    const std::string status = ReadWholeFile(process / "stat", kMaxBytes).value_or("");
    std::string state;
    pid_t parent = 0;
    std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent;
    if (parent <= 0) return ancestors;
    process = ancestors.emplace_back("/proc/" + std::to_string(parent));
  }
}

}  // namespace kiln
