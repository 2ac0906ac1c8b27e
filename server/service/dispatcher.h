// Takes a request from arrival to reply, whichever RPC carried it: check, admit, upload, wait,
// run, log. Each call runs on its caller's thread. Thread-safe.
#pragma once

#include <functional>
#include <vector>

#include "server/pool/pool.h"
#include "server/pool/queue.h"
#include "server/service/job_log.h"

namespace kiln {

// Fills in the bytes of the listed inputs. Called once for each job, even if none is missing.
using Uploader = std::function<absl::Status(const std::vector<int>& missing, v1::CompileRequest&)>;

class Dispatcher {
 public:
  Dispatcher(Pool& pool, Queue& queue, JobLog& log) : pool_(pool), queue_(queue), log_(log) {}

  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest request, const Uploader& upload,
                                              const Caller& caller);

  const v1::Capabilities& capabilities() const { return pool_.capabilities(); }

 private:
  absl::StatusOr<v1::CompileResponse> RunStages(v1::CompileRequest& request, const Uploader& upload,
                                                const Caller& caller);
  absl::Status CheckIdentity(const v1::CompileRequest& request) const;

  Pool& pool_;
  Queue& queue_;
  JobLog& log_;
};

}  // namespace kiln
