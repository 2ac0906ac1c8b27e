#include "client/support/local_runs.h"

#include <fcntl.h>

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "client/support/launcher_folder.h"
#include "proto/common/file_io.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// Stands for a slash in a file's name.
constexpr char kSlash = '\1';

fs::path Folder() { return LauncherFolder("counts"); }

}  // namespace

void CountRun(const std::string& reason) {
  constexpr size_t kMaxLength = 100;
  const fs::path folder = Folder();
  if (folder.empty()) return;
  // A reason may quote a user's flag.
  std::string name = reason.substr(0, kMaxLength);
  std::ranges::replace_if(name, std::not_fn(absl::ascii_isprint), '?');
  std::ranges::replace(name, '/', kSlash);
  WriteAll(UniqueFd(open((folder / name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                         kOwnFileMode))
               .get(),
           ".");
}

std::map<std::string, uint64_t> ReadRunCounts() {
  std::map<std::string, uint64_t> counts;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(Folder(), error)) {
    std::string reason = file.path().filename();
    std::ranges::replace(reason, kSlash, '/');
    if (const uintmax_t size = file.file_size(error); !error) counts[reason] = size;
  }
  return counts;
}

void ResetRunCounts() {
  std::error_code error;
  fs::remove_all(Folder(), error);
}

}  // namespace kiln
