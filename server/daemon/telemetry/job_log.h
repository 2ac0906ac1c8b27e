// Records how each call ended: a line in the log, and the metrics. Thread-safe.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "kiln/v1/response.pb.h"
#include "proto/common/mutex.h"
#include "server/daemon/queue/origin.h"
#include "server/daemon/telemetry/metrics.h"

namespace kiln {

class JobLog {
 public:
  explicit JobLog(Metrics& metrics) : metrics_(metrics) {}

  // A call that asked for a compile. `request` is empty if it was refused unread.
  void Record(const Origin& origin, const v1::CompileRequest& request,
              const absl::StatusOr<v1::CompileResponse>& result,
              std::chrono::duration<double> elapsed);
  // Any other call that was refused, or that takes an administrator.
  void RecordAccess(const Origin& origin, const char* call, const absl::Status& access);

  // As ServerStatus.finished_jobs.
  std::map<std::string, uint64_t> counts() const;

 private:
  Metrics& metrics_;
  mutable Mutex mutex_;
  uint64_t total_ KILN_GUARDED_BY(mutex_) = 0;
  std::map<std::string, uint64_t> counts_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
