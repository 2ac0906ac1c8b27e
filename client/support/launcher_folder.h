// Where the launchers keep what they remember between runs, inside the user's cache folder.
#pragma once

#include <filesystem>

#include "proto/common/own_folder.h"

namespace kiln {

// The folder of that name, made if it is missing. Empty if the user has no cache folder, or if
// another user could write there: it holds commands that will be run.
inline std::filesystem::path LauncherFolder(const char* name) {
  const std::filesystem::path root = UserCacheFolder();
  std::filesystem::path folder = root / "launcher" / name;
  return !root.empty() && CreateOwnFolder(root, folder).ok() ? folder : std::filesystem::path();
}

}  // namespace kiln
