// The daemon's handle on kiln-worker, the process that forks for each job. Starts it again if it
// dies. One thread uses it, and must outlive the forks: they get SIGKILL when that thread ends.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"
#include "server/daemon/pool/process.h"

namespace kiln {

class WarmParent {
 public:
  // `program` is kiln-worker, open. Holding it keeps the compiler's identity the same across
  // restarts, even if an upgrade replaces the file.
  WarmParent(UniqueFd program, v1::Limits limits)
      : program_(std::move(program)), limits_(std::move(limits)) {}

  absl::StatusOr<v1::Capabilities> Start();

  // A process that waits for one job.
  absl::StatusOr<std::unique_ptr<Process>> Fork();

  uint64_t restarts() const { return restarts_; }

 private:
  absl::StatusOr<std::unique_ptr<Process>> AskForFork();

  UniqueFd program_;
  v1::Limits limits_;
  std::unique_ptr<Process> process_;
  uint64_t restarts_ = 0;
};

}  // namespace kiln
