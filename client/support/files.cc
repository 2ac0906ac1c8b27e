#include "client/support/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "proto/common/file_io.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/unique_fd.h"

namespace kiln {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  return path == "-" ? ReadToEnd(STDIN_FILENO, path, kMaxFileBytes)
                     : ReadWholeFile(path, kMaxFileBytes);
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return absl::InvalidArgumentError("'" + path + "' is UTF-16; save it as UTF-8");
  text.erase(0, text.size() - WithoutByteOrderMark(text).size());
  return text;
}

std::vector<size_t> LargestFirst(const std::vector<std::string>& paths) {
  std::vector<std::pair<intmax_t, size_t>> by_size;
  for (size_t i = 0; i < paths.size(); ++i) {
    std::error_code error;
    by_size.emplace_back(-static_cast<intmax_t>(std::filesystem::file_size(paths[i], error)), i);
  }
  std::ranges::sort(by_size);
  std::vector<size_t> order(paths.size());
  std::ranges::transform(by_size, order.begin(), [](const auto& entry) { return entry.second; });
  return order;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes, Links links, mode_t mode) {
  namespace fs = std::filesystem;
  const bool is_standard_output = path == "-" || path == "/dev/stdout";
  if (struct stat info = {};
      is_standard_output || (stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode))) {
    const UniqueFd file(is_standard_output ? dup(STDOUT_FILENO)
                                           : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (bytes.empty() || (file && WriteAll(file.get(), bytes))) return absl::OkStatus();
    return SystemError(absl::StatusCode::kPermissionDenied, "cannot write '" + path + "'");
  }
  fs::path target = path;
  if (std::error_code error; links == Links::kFollow && fs::is_symlink(target, error)) {
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target, error), error);
  }
  return ReplaceFile(target, bytes, target.parent_path(), mode);
}

}  // namespace kiln
