#include "client/kiln-lsp/listing_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/support/files.h"
#include "client/support/function_text.h"
#include "proto/common/status.h"

namespace kiln::lsp {

namespace fs = std::filesystem;

ListingFiles::~ListingFiles() {
  if (std::error_code ignored; !folder_.empty()) fs::remove_all(folder_, ignored);
}

absl::StatusOr<fs::path> ListingFiles::Write(const std::string& function, const std::string& text) {
  constexpr size_t kMaxNameBytes = 80;
  const MutexLock lock(mutex_);
  if (std::error_code error; !fs::exists(folder_, error)) {
    std::string folder = fs::temp_directory_path(error) / "kiln-lsp-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr)
      return SystemError(absl::StatusCode::kInternal, "cannot make a temporary folder");
    folder_ = folder;
  }
  std::string name = WithoutParameters(Demangle(function)).substr(0, kMaxNameBytes);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  fs::path path = folder_ / (name + ".s");
  RETURN_IF_ERROR(WriteFile(path, text, Links::kReplace, 0400));
  return path;
}

}  // namespace kiln::lsp
