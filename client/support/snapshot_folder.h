// Where the snapshots of a user's front ends listen. Each ends when its socket is gone.
#pragma once

#include <filesystem>

#include "client/library/private_folder.h"

namespace kiln {

// Empty if there is no place that is the user's alone.
inline std::filesystem::path SnapshotFolder() {
  const absl::StatusOr<std::filesystem::path> folder = PrivateFolder();
  return folder.ok() ? *folder / "snapshots" : std::filesystem::path();
}

inline void EndSnapshots() {
  std::error_code error;
  std::filesystem::remove_all(SnapshotFolder(), error);
}

}  // namespace kiln
