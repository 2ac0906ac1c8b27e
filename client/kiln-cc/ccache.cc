#include "client/kiln-cc/ccache.h"

#include <unistd.h>

#include <algorithm>

#include "client/driver/user_command.h"
#include "client/support/ancestors.h"
#include "client/support/launcher_variables.h"
#include "proto/common/status.h"

namespace kiln::cc {

namespace fs = std::filesystem;

bool WouldMisleadCcache() {
  // By its file, since ccache may be called through a link with the compiler's name.
  const auto is_ccache = [](const fs::path& process) {
    std::error_code error;
    return fs::read_symlink(process / "exe", error).filename().string().starts_with("ccache");
  };
  return (WantsIncremental() || WantsTransforms()) && std::ranges::any_of(Ancestors(), is_ccache);
}

absl::Status StepAsideFromCcache(const Command& command) {
  for (const std::string& output : GuessOutputs(command)) {
    if (std::error_code error; fs::is_regular_file(output, error) && unlink(output.c_str()) != 0)
      return SystemError(absl::StatusCode::kPermissionDenied, "cannot replace '" + output + "'");
  }
  return absl::OkStatus();
}

}  // namespace kiln::cc
