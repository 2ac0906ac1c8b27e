#include "client/driver/snapshots.h"

#include "client/library/private_folder.h"
#include "client/support/launcher_variables.h"
#include "client/support/snapshot_folder.h"

namespace kiln::cc {

void AllowSnapshots(Start& start) {
  const uint64_t max_bytes = SnapshotMemory();
  if (max_bytes == 0) return;
  const absl::StatusOr<std::filesystem::path> parent = PrivateFolder();
  if (!parent.ok()) return;
  const std::filesystem::path folder = *parent / kSnapshotFolderName;
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  if (error) return;
  Start::Snapshots& snapshots = *start.mutable_snapshots();
  snapshots.set_folder(folder);
  snapshots.set_max_bytes(max_bytes);
  snapshots.set_idle_ms(SnapshotIdle().count());
}

}  // namespace kiln::cc
