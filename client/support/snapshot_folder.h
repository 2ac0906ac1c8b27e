// The folder in which the snapshots of a user's front ends listen. It is all the state that they
// have. Each is a process, with a socket named
//
//   KEY-PREFIX-HASH-KIB
//
// for a job with that key, whose main file begins with PREFIX bytes that have that hash. It holds
// KIB of memory. The socket's time is that of its last use, and it ends when the socket is gone.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/common/unique_fd.h"

namespace kiln {

// Within the user's private folder.
inline constexpr char kSnapshotFolderName[] = "snapshots";

class SnapshotFolder {
 public:
  struct Snapshot {
    std::string name;
    size_t prefix = 0;
    uint64_t bytes = 0;
  };

  // One that is missing has no snapshots.
  explicit SnapshotFolder(const std::filesystem::path& path);

  std::vector<Snapshot> List() const;
  void Touch(const std::string& name) const;

  // Both are empty on failure, as when the snapshot is dead or another user's.
  UniqueFd Listen(const std::string& name) const;
  UniqueFd Connect(const std::string& name) const;

  void End(const std::string& name) const;
  // Ends those that were used longest ago, until the rest hold no more than this.
  void Shrink(uint64_t bytes) const;

 private:
  const UniqueFd folder_;
};

// Whether the other end of a connection is a process of this user's.
bool IsOwnUser(int socket);

}  // namespace kiln
