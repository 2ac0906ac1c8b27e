#include "server/daemon/config/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_split.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// Zero where the file is missing, or says "max" or -1.
std::pair<uint64_t, uint64_t> ReadNumbers(const fs::path& file) {
  int64_t first = 0;
  int64_t second = 0;
  std::ifstream(file) >> first >> second;
  return {std::max<int64_t>(first, 0), std::max<int64_t>(second, 0)};
}

void Confine(Resources& resources, const fs::path& group) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (const uint64_t limit = ReadNumbers(group / name).first; limit > 0)
      resources.memory_bytes = std::min(resources.memory_bytes, limit);
  }
  for (const auto& [quota, period] : {ReadNumbers(group / "cpu.max"),
                                      {ReadNumbers(group / "cpu.cfs_quota_us").first,
                                       ReadNumbers(group / "cpu.cfs_period_us").first}}) {
    if (quota > 0 && period > 0)
      resources.cores = std::min<uint64_t>(resources.cores, (quota + period - 1) / period);
  }
}

}  // namespace

Resources UsableResources() {
  Resources resources;
  if (cpu_set_t cores; sched_getaffinity(0, sizeof(cores), &cores) == 0)
    resources.cores = CPU_COUNT(&cores);
  resources.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

  // Each line is ID:CONTROLLERS:PATH, with no controllers in version 2. A limit may be on any
  // ancestor, and in a container the group itself is mounted as the root.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    fs::path group = fs::path("/sys/fs/cgroup") / fields[1];
    Confine(resources, group);
    for (const fs::path& part : fs::path(fields[2]).relative_path())
      Confine(resources, group /= part);
  }
  return resources;
}

}  // namespace kiln
