#include "client/support/local_runs.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/support/launcher_folder.h"
#include "proto/common/file_io.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

fs::path Folder() { return LauncherFolder("counts"); }

}  // namespace

void CountRun(const std::string& reason) {
  constexpr size_t kMaxLength = 60;
  const fs::path folder = Folder();
  if (folder.empty()) return;
  // A reason may quote a user's flag.
  std::string name = reason.substr(0, kMaxLength);
  std::ranges::replace_if(name, [](char c) { return c == '/' || !absl::ascii_isprint(c); }, '?');
  WriteAll(UniqueFd(open((folder / name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                         kOwnFileMode))
               .get(),
           ".");
}

std::map<std::string, uint64_t> ReadRunCounts() {
  std::map<std::string, uint64_t> counts;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(Folder(), error)) {
    if (const uintmax_t size = file.file_size(error); !error) counts[file.path().filename()] = size;
  }
  return counts;
}

void ResetRunCounts() {
  std::error_code error;
  fs::remove_all(Folder(), error);
}

}  // namespace kiln
