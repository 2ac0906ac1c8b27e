// Runs jobs, each in a process of its own. Whatever a job does to that process, the caller gets an
// outcome and no other job notices. Thread-safe; the Queue decides how many run at once.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"
#include "server/daemon/pool/fork.h"
#include "server/daemon/pool/spares.h"

namespace kiln {

struct JobResult {
  v1::CompileResponse response;
  // It may hold an input's name, or what follows from one.
  bool depends_on_names = true;
};

// For a fork's last event. INVALID_ARGUMENT and UNAVAILABLE are as in service.proto.
absl::StatusOr<JobResult> ResultOf(worker::JobEvent end);

class Pool {
 public:
  struct Health {
    uint64_t parent_restarts = 0;
    // Jobs that were killed from outside, and run again.
    uint64_t rerun_jobs = 0;
    bool can_fork = true;
  };

  // Returns once the worker is warm and a fork of it has entered its sandbox.
  static absl::StatusOr<std::unique_ptr<Pool>> Start(const std::filesystem::path& worker,
                                                     const v1::Limits& limits);

  const v1::Capabilities& capabilities() const { return capabilities_; }
  Health health() const { return {spares_.parent_restarts(), rerun_jobs_, spares_.can_fork()}; }

  // Runs a job in normal form. Fails with the caller's own status if it cancels, and the
  // job's process is then gone. INVALID_ARGUMENT and UNAVAILABLE are as in service.proto.
  // `deadline` is for a job that has used some of its time.
  absl::StatusOr<JobResult> Run(const v1::CompileRequest& job, const JobHooks& hooks,
                                std::optional<Fork::Deadline> deadline = std::nullopt);

  // What Run is made of, for a job that needs several forks.
  Fork::Deadline NextDeadline() const;
  absl::StatusOr<std::unique_ptr<Fork>> TakeFork(Fork::Deadline deadline, const JobHooks& hooks);
  // A kill from outside says nothing about the module.
  absl::StatusOr<worker::JobEvent> OnceMoreIfKilled(
      const std::function<absl::StatusOr<worker::JobEvent>()>& attempt);

 private:
  Pool(UniqueFd worker, const v1::Limits& limits);

  Spares spares_;
  v1::Capabilities capabilities_;
  std::atomic<uint64_t> rerun_jobs_ = 0;
};

}  // namespace kiln
