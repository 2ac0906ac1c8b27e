// Finds and stores the records of one command. The daemon keeps them, among the cache's entries.
// Every fault is a miss.
#pragma once

#include <filesystem>
#include <optional>

#include "client/driver/front_end.pb.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

class DirectHits {
 public:
  DirectHits(const Command& command, const std::filesystem::path& compiler);

  // The result of an earlier run whose conditions still hold. No file has been written.
  std::optional<Result> Find();

  // After Find: whether there is a daemon to take a record.
  bool can_store() const { return can_store_; }
  // As in Start.
  const std::string& mapped_folder() const { return mapped_folder_; }

  // For a run that succeeded. `result` has all but its files.
  void Store(const Observations& observed, Result result) const;

 private:
  std::string key_;
  std::string mapped_folder_;
  bool can_store_ = false;
};

}  // namespace kiln::cc
