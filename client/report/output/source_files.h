// Finds the source files that replies name. Not thread-safe.
//
// clang names a file relative to the folder that it ran in, or to one above that. A reply usually
// lies below both, so a name is tried in the given roots, then in the reply's own folder and those
// above it, and then likewise from the current folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "client/report/module.h"

namespace kiln::report {

class SourceFiles {
 public:
  explicit SourceFiles(std::vector<std::string> roots) : roots_(std::move(roots)) {}

  struct Found {
    // Relative to the current folder if the file is within it. If it is missing, the name as given.
    std::string path;
    // A #line can name any file. This one is below a root or the current folder, and not hidden.
    bool may_quote = false;
  };
  const Found& Find(const Module& module, const std::string& name);

 private:
  Found Search(const std::filesystem::path& reply_folder, const std::string& name) const;

  std::vector<std::string> roots_;
  std::map<std::pair<std::string, std::string>, Found> found_;
};

}  // namespace kiln::report
