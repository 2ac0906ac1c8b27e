// The snapshots that one job may resume, among all those of its user.
#pragma once

#include <string>
#include <vector>

#include "client/driver/front_end.pb.h"
#include "client/support/snapshot_folder.h"
#include "llvm/ADT/StringRef.h"

namespace kiln::frontend {

class Shelf {
 public:
  using Snapshot = SnapshotFolder::Snapshot;

  // Drops the key's snapshots of any other beginning of `text`, or with another `context`.
  Shelf(const cc::Start::Snapshots& settings, std::string key, std::string context,
        llvm::StringRef text);

  // The one that has come furthest, or null.
  const Snapshot* Best() const { return fitting_.empty() ? nullptr : &fitting_.back(); }
  void DropBest();

  // Empty if it is dead.
  UniqueFd ConnectToBest() const { return folder_.Connect(fitting_.back().name); }

  // Makes room for a new one. Returns its socket and sets `path`, unless it cannot be kept.
  UniqueFd Add(size_t prefix, uint64_t bytes, std::string& path);

 private:
  std::string StemFor(size_t prefix) const;
  void Thin(size_t keep);

  const cc::Start::Snapshots& settings_;
  const std::string key_;
  const std::string context_;
  const llvm::StringRef text_;
  const SnapshotFolder folder_;
  // By prefix.
  std::vector<Snapshot> fitting_;
};

}  // namespace kiln::frontend
