#include "client/support/launcher_variables.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "proto/common/address.h"
#include "proto/common/duration.h"
#include "proto/common/environment.h"
#include "proto/common/size.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

constexpr char kStrict[] = "KILN_STRICT";
constexpr char kTransforms[] = "KILN_TRANSFORMS";
constexpr char kIncremental[] = "KILN_INCREMENTAL";
constexpr char kSearch[] = "KILN_SEARCH";
constexpr char kSaveReply[] = "KILN_SAVE_REPLY";
constexpr char kNoDirect[] = "KILN_NO_DIRECT";
constexpr const char* kSwitches[] = {kStrict, kTransforms, kIncremental,
                                     kSearch, kSaveReply,  kNoDirect};
constexpr char kServer[] = "KILN_SERVER";
constexpr char kSnapshotMemory[] = "KILN_SNAPSHOT_MEMORY";
constexpr char kSnapshotIdle[] = "KILN_SNAPSHOT_IDLE";
// The names that are most often misspelt. Among the slips is KILN_ for the daemon's KILND_.
constexpr const char* kCommonNames[] = {kStrict,           kTransforms,        kIncremental,
                                        kSearch,           kSaveReply,         kNoDirect,
                                        kServer,           kSnapshotMemory,    kSnapshotIdle,
                                        "KILND_CACHE_DIR", "KILND_CACHE_SIZE", "KILND_CONFIG",
                                        "KILND_NO_CACHE",  "KILND_WORKERS"};

// One letter added, lost or changed, or two neighbours swapped.
bool IsOneSlipApart(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) a.remove_prefix(1), b.remove_prefix(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  return std::max(a.size(), b.size()) == 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

bool IsOn(const char* name) { return ReadSwitch(name).value_or(false); }

}  // namespace

// Other names that begin with KILN_ pass, since build scripts and Kubernetes set their own.
absl::Status CheckLauncherVariables() {
  for (const char* name : kSwitches) RETURN_IF_ERROR(ReadSwitch(name).status());
  RETURN_IF_ERROR(ReadSwitch("KILN_ALLOW_INSECURE").status());
  if (const std::string server = Environment(kServer); !server.empty()) {
    if (const auto address = Address::Parse(server); !address.ok())
      return absl::InvalidArgumentError(absl::StrCat(kServer, ": ", address.status().message()));
  }
  if (const std::string size = Environment(kSnapshotMemory); !size.empty() && !ParseSize(size)) {
    return absl::InvalidArgumentError(absl::StrCat(
        kSnapshotMemory, ": '", size, "' is not a size; write it as 512MiB, or 0 for none"));
  }
  if (const std::string idle = Environment(kSnapshotIdle); !idle.empty() && !ParseDuration(idle)) {
    return absl::InvalidArgumentError(
        absl::StrCat(kSnapshotIdle, ": '", idle, "' is not a duration; write it as 90s or 15m"));
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view setting = *variable;
    if (!setting.starts_with("KILN_")) continue;
    const std::string given(setting.substr(0, setting.find('=')));
    for (const char* name : kCommonNames) {
      if (IsOneSlipApart(given, name)) {
        return absl::InvalidArgumentError(
            absl::StrCat(given, " is not a setting; write ", name, ", or unset it"));
      }
    }
  }
  return absl::OkStatus();
}

bool IsStrict() { return IsOn(kStrict); }

bool WantsTransforms() { return IsOn(kTransforms); }

bool WantsIncremental() { return IsOn(kIncremental); }

bool WantsSearch() { return IsOn(kSearch); }

bool SavesReplies() { return IsOn(kSaveReply); }

bool ForbidsDirectHits() { return IsOn(kNoDirect); }

uint64_t SnapshotMemory() {
  if (const std::string size = Environment(kSnapshotMemory); !size.empty())
    return ParseSize(size).value_or(0);
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  return std::min(uint64_t{2} << 30, machine / 8);
}

std::chrono::milliseconds SnapshotIdle() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
      ParseDuration(Environment(kSnapshotIdle)).value_or(std::chrono::minutes(15)));
}

}  // namespace kiln
