#include "client/kiln-cc/ccache.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "client/driver/user_command.h"
#include "client/support/ancestors.h"
#include "client/support/files.h"
#include "client/support/launcher_variables.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"

namespace kiln::cc {

namespace fs = std::filesystem;

namespace {

// By its file, since ccache may stand in for the compiler, as a link or a copy with that name.
bool IsCcache(const fs::path& process) {
  std::error_code error;
  if (fs::read_symlink(process / "exe", error).filename() == "ccache") return true;
  // ccache sets this for what it runs. Only then is a program worth reading.
  return !Environment("CCACHE_DISABLE").empty() &&
         absl::StrContains(ReadFile(process / "exe").value_or(""), "https://ccache.dev/credits");
}

}  // namespace

bool WouldMisleadCcache() {
  return (WantsIncremental() || WantsSearch() || WantsTransforms()) &&
         std::ranges::any_of(Ancestors(), IsCcache);
}

absl::Status StepAsideFromCcache(const Command& command) {
  for (const std::string& output : GuessOutputs(command)) {
    if (std::error_code error; fs::is_regular_file(output, error) && unlink(output.c_str()) != 0)
      return SystemError(absl::StatusCode::kPermissionDenied, "cannot replace '" + output + "'");
  }
  return absl::OkStatus();
}

}  // namespace kiln::cc
