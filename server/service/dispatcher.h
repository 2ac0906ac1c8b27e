// Takes a request from arrival to reply, whichever RPC carried it: check, look up, admit, upload,
// wait, run, store, log. Each call runs on its caller's thread. Thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "server/cache/result_cache.h"
#include "server/pool/pool.h"
#include "server/pool/queue.h"
#include "server/service/flights.h"
#include "server/service/job_log.h"

namespace kiln {

// Fills in the bytes of the listed inputs. Called once for each job, even if none is needed.
using Uploader = std::function<absl::Status(const std::vector<int>& missing, v1::CompileRequest&)>;

class Dispatcher {
 public:
  // `cache` may be null.
  Dispatcher(Pool& pool, Queue& queue, ResultCache* cache, JobLog& log)
      : pool_(pool), queue_(queue), cache_(cache), log_(log) {}

  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest request, const Uploader& upload,
                                              const Caller& caller);

  const v1::Capabilities& capabilities() const { return pool_.capabilities(); }

 private:
  struct Call {
    v1::CompileRequest& request;
    const Uploader& upload;
    const Caller& caller;
  };

  absl::StatusOr<v1::CompileResponse> Answer(const Call& call);
  absl::Status CheckIdentity(const v1::CompileRequest& request) const;
  absl::StatusOr<v1::CompileResponse> AnswerThroughCache(const Call& call);
  absl::StatusOr<v1::CompileResponse> CompileAndStore(const Call& call, const CacheKeys& keys);
  absl::StatusOr<v1::CompileResponse> CompileAndCompare(const Call& call, const CacheKeys& keys,
                                                        v1::CompileResponse cached);
  absl::StatusOr<JobResult> CompileAlone(const Call& call);
  absl::StatusOr<std::unique_ptr<Queue::Ticket>> AdmitAndUpload(const Call& call);
  absl::StatusOr<JobResult> RunInTurn(Queue::Ticket& ticket, const v1::CompileRequest& job,
                                      const Caller& caller);

  Pool& pool_;
  Queue& queue_;
  ResultCache* cache_;
  JobLog& log_;
  Flights flights_;
};

}  // namespace kiln
