#include "client/driver/snapshots.h"

#include "client/support/launcher_variables.h"
#include "client/support/snapshot_folder.h"

namespace kiln::cc {

void AllowSnapshots(Start& start) {
  if (SnapshotMemory() == 0) return;
  const std::filesystem::path folder = SnapshotFolder();
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directory(folder, error);
  if (folder.empty() || error) return;
  Start::Snapshots& snapshots = *start.mutable_snapshots();
  snapshots.set_folder(folder);
  snapshots.set_max_bytes(SnapshotMemory());
  snapshots.set_idle_ms(SnapshotIdle().count());
}

}  // namespace kiln::cc
