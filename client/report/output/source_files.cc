#include "client/report/output/source_files.h"

#include <algorithm>

namespace kiln::report {
namespace {

namespace fs = std::filesystem;

// Whether no part of the path below `root` starts with a dot, which also rules out "..".
bool IsInPlainView(const fs::path& file, const fs::path& root) {
  std::error_code error;
  const fs::path below = file.lexically_relative(fs::canonical(root, error));
  return !below.empty() && std::none_of(below.begin(), below.end(), [](const fs::path& part) {
    return part.native().starts_with('.');
  });
}

}  // namespace

const SourceFiles::Found& SourceFiles::Find(const Module& module, const std::string& name) {
  const auto [entry, is_new] = found_.try_emplace({module.file.parent_path(), name});
  if (is_new) entry->second = Search(module.file.parent_path(), name);
  return entry->second;
}

SourceFiles::Found SourceFiles::Search(const fs::path& reply_folder,
                                       const std::string& name) const {
  std::error_code error;
  const fs::path here = fs::current_path(error);
  std::vector<fs::path> folders(roots_.begin(), roots_.end());
  for (fs::path folder : {fs::weakly_canonical(here / reply_folder, error), here}) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) folders.push_back(folder);
  }
  folders.push_back(here.root_path());
  for (const fs::path& folder : folders) {
    if (!fs::is_regular_file(folder / name, error)) continue;
    const fs::path file = fs::canonical(folder / name, error);
    const fs::path relative = file.lexically_relative(here);
    const auto shows = [&](const fs::path& root) { return IsInPlainView(file, root); };
    return {.path = relative.native().starts_with("../") ? file : relative,
            .may_quote = shows(here) || std::ranges::any_of(roots_, shows)};
  }
  return {.path = name};
}

}  // namespace kiln::report
