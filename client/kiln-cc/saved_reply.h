// The reply that KILN_SAVE_REPLY leaves beside each object, for `kiln report` and `kiln diff`.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

// Call it before anything is compiled. If the compile then fails or runs locally, no reply is left
// to speak for an object that has gone.
void RemoveEarlierReplies(const Command& command);

class SavedReplies {
 public:
  // An object may have several, as a HIP object has one for each GPU. They go in order of `job`.
  void Add(const std::string& object, uint32_t job, const std::string& json_line);
  // Call it once the objects are final, since each reply gets its object's hash.
  absl::Status Write(const std::function<void(const std::string& path)>& on_written) const;

 private:
  std::map<std::string, std::map<uint32_t, std::string>> lines_by_object_;
};

}  // namespace kiln::cc
