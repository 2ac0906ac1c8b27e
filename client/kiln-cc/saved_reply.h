// The reply that KILN_SAVE_REPLY leaves beside each object, for `kiln report` and `kiln diff`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

// Call it before anything is compiled. If the compile then fails or runs locally, no reply is left
// to speak for an object that has gone.
void RemoveEarlierReplies(const Command& command);

class SavedReplies {
 public:
  // `last_job` is the one that writes the command's own output. An object in `scratch_folder` is
  // only part of that, as one GPU's code is of a HIP object, so its reply goes there too.
  SavedReplies(const Command& last_job, std::string scratch_folder);

  void Add(const std::string& object, const std::string& json_line);
  // Call it once the objects are final, since each reply gets its object's hash.
  absl::Status Write() const;

 private:
  std::string output_;
  std::string scratch_folder_;
  std::map<std::string, std::vector<std::string>> lines_by_object_;
};

}  // namespace kiln::cc
