#include "client/library/private_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "proto/common/environment.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

bool IsPrivate(const fs::path& folder) {
  struct stat info = {};
  return lstat(folder.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
         (info.st_mode & ACCESSPERMS) == S_IRWXU;
}

fs::path UsualFolder() {
  const fs::path runtime = Environment("XDG_RUNTIME_DIR");
  // After su or in a container, it can name a folder that is missing or another user's.
  struct stat info = {};
  const bool usable = runtime.is_absolute() && stat(runtime.c_str(), &info) == 0 &&
                      S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
                      access(runtime.c_str(), W_OK) == 0;
  return usable ? runtime / "kiln" : fs::path(absl::StrCat("/tmp/kiln-", geteuid()));
}

// The first by name, so that clients which each made one at the same moment come to agree.
fs::path FindStandIn(const fs::path& usual) {
  const std::string prefix = usual.string() + ".";
  fs::path first;
  std::error_code error;
  for (fs::directory_iterator next(usual.parent_path(), error); next != fs::directory_iterator();
       next.increment(error)) {
    const fs::path& folder = next->path();
    if (folder.string().starts_with(prefix) && (first.empty() || folder < first) &&
        IsPrivate(folder)) {
      first = folder;
    }
  }
  return first;
}

}  // namespace

absl::StatusOr<fs::path> PrivateFolder() {
  fs::path usual = UsualFolder();
  if (mkdir(usual.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    return SystemError(absl::StatusCode::kUnavailable, "cannot create " + usual.string());
  if (IsPrivate(usual)) return usual;
  if (fs::path found = FindStandIn(usual); !found.empty()) return found;

  std::string made = usual.string() + ".XXXXXX";
  if (mkdtemp(made.data()) != nullptr) {
    if (fs::path found = FindStandIn(usual); !found.empty()) return found;
    rmdir(made.c_str());
  }
  return absl::UnavailableError("cannot make a folder that is yours alone in " +
                                usual.parent_path().string() +
                                "; set XDG_RUNTIME_DIR to one of yours");
}

}  // namespace kiln
