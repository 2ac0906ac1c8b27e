// Files for an editor to open, in a private folder that goes when this does. Thread-safe.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "proto/common/mutex.h"

namespace kiln::lsp {

class ListingFiles {
 public:
  ~ListingFiles();

  // The path. `function` is mangled, and a later listing of it takes the same file.
  absl::StatusOr<std::filesystem::path> Write(const std::string& function, const std::string& text);

 private:
  Mutex mutex_;
  std::filesystem::path folder_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::lsp
