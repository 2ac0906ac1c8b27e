// Writes one log line for each call that asked for a compile, and counts how they ended.
// Thread-safe.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"

namespace kiln {

class JobLog {
 public:
  void Record(const v1::CompileRequest& request, const absl::StatusOr<v1::CompileResponse>& result,
              std::chrono::duration<double> elapsed);

  // As ServerStatus.finished_jobs.
  std::map<std::string, uint64_t> counts() const;

 private:
  mutable std::mutex mutex_;
  uint64_t total_ = 0;
  std::map<std::string, uint64_t> counts_;
};

}  // namespace kiln
