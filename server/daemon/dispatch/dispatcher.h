// Takes a request from arrival to reply, whichever RPC carried it: check, look up, admit, upload,
// wait, run, store. Each call runs on its caller's thread. Thread-safe.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "server/daemon/cache/result_cache.h"
#include "server/daemon/dispatch/single_flight.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/origin.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

// Fills in the bytes of the listed inputs. Called once for each job, even if none is needed. An
// error from `has_place` ends the upload.
using Uploader = std::function<absl::Status(const std::vector<int>& missing, v1::CompileRequest&,
                                            const CancelCheck& has_place)>;

class Dispatcher {
 public:
  // `cache` may be null.
  Dispatcher(Pool& pool, Queue& queue, ResultCache* cache)
      : pool_(pool), queue_(queue), cache_(cache) {}

  // Leaves `request` in normal form, as far as it got.
  absl::StatusOr<v1::CompileResponse> Compile(v1::CompileRequest& request, const Origin& origin,
                                              const Uploader& upload, const JobHooks& hooks);

  // Calls that wait for an identical job.
  uint32_t followers() const { return single_flight_.followers(); }
  const v1::Capabilities& capabilities() const { return pool_.capabilities(); }

 private:
  struct Call {
    v1::CompileRequest& request;
    const Origin& origin;
    Claim claim;
    const Uploader& upload;
    const JobHooks& hooks;
  };

  absl::StatusOr<v1::CompileResponse> Answer(const Call& call);
  absl::Status CheckIdentity(const v1::CompileRequest& request) const;
  absl::StatusOr<v1::CompileResponse> AnswerThroughCache(const Call& call);
  absl::StatusOr<std::optional<v1::CompileResponse>> FindCached(const Call& call,
                                                                const CacheKeys& keys);
  absl::StatusOr<std::optional<JobResult>> FollowIdentical(const Call& call, const CacheKeys& keys);
  absl::StatusOr<JobResult> CompileAndStore(const Call& call, const CacheKeys& keys);
  absl::StatusOr<v1::CompileResponse> CompileAndCompare(const Call& call, const CacheKeys& keys,
                                                        v1::CompileResponse cached);
  absl::StatusOr<JobResult> CompileAlone(const Call& call);
  absl::StatusOr<std::unique_ptr<Queue::Ticket>> AdmitAndUpload(const Call& call);
  absl::StatusOr<JobResult> RunInTurn(Queue::Ticket& ticket, const Call& call,
                                      const JobHooks& hooks);

  Pool& pool_;
  Queue& queue_;
  ResultCache* cache_;
  SingleFlight single_flight_;
};

}  // namespace kiln
