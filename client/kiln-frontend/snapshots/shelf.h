// One job's view of the folder in which a user's snapshots listen.
//
// The folder is all the state that there is. Each snapshot is a process with a socket named
//
//   KEY-PREFIX-HASH-KIB
//
// for a job with that key, whose main file begins with PREFIX bytes that have that hash. It holds
// KIB of memory. The socket's time is that of its last use, and it ends when the socket is gone.
#pragma once

#include <string>
#include <vector>

#include "client/driver/front_end.pb.h"
#include "llvm/ADT/StringRef.h"
#include "proto/common/unique_fd.h"

namespace kiln::frontend {

class Shelf {
 public:
  struct Snapshot {
    std::string name;
    size_t prefix = 0;
    uint64_t bytes = 0;
  };

  // Drops the key's snapshots of any other beginning of `text`, or with another `context`.
  Shelf(const cc::Start::Snapshots& settings, std::string key, std::string context,
        llvm::StringRef text);

  // The one that has come furthest, or null.
  const Snapshot* Best() const { return fitting_.empty() ? nullptr : &fitting_.back(); }
  void DropBest();

  // Empty if it does not answer, or is another user's.
  UniqueFd Connect(const std::string& name) const;

  // Makes room for a new one. Returns its socket and sets `path`, unless it cannot be kept.
  UniqueFd Add(size_t prefix, uint64_t bytes, std::string& path);

 private:
  std::vector<Snapshot> List() const;
  std::string StemFor(size_t prefix) const;
  void Drop(const std::string& name) const;
  void Thin(size_t keep);
  void MakeRoom(uint64_t bytes);

  const cc::Start::Snapshots& settings_;
  const std::string key_;
  const std::string context_;
  const llvm::StringRef text_;
  const UniqueFd folder_;
  // By prefix.
  std::vector<Snapshot> fitting_;
};

// Whether the other end of a connection is a process of this user's.
bool IsOwnUser(int socket);

}  // namespace kiln::frontend
