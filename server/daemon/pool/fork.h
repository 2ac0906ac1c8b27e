// One sandboxed process, and the daemon's side of the exchange with it that worker.proto gives.
// Whatever the process does, asking it yields an event: if it dies, garbles a frame or runs out of
// time, the event is a response that says so. For one thread at a time.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"
#include "proto/common/frames.h"
#include "server/daemon/pool/spares.h"
#include "server/job/worker.pb.h"

namespace kiln {

// How a running job learns that it is no longer wanted, and reports its progress.
struct JobHooks {
  CancelCheck check_cancelled;
  std::function<void(v1::Phase)> on_phase;
  std::function<void(const v1::Progress&)> on_progress = nullptr;
};

class Fork {
 public:
  using Deadline =
      std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  // `hooks` must outlive it.
  Fork(Spares& spares, std::unique_ptr<Process> process, const v1::Limits& limits,
       Deadline deadline, const JobHooks& hooks);
  ~Fork();

  // Gives it its role and its job. A failure shows at the next Receive.
  void Assign(worker::Assignment::Role role, const v1::CompileRequest& job);
  void Send(const google::protobuf::MessageLite& message);
  // The next event that is not a phase. Fails with the caller's own status if it cancels.
  absl::StatusOr<worker::JobEvent> Receive();
  v1::Phase phase() const { return phase_; }

 private:
  absl::StatusOr<worker::JobEvent> ReadEvent();

  Spares& spares_;
  std::unique_ptr<Process> process_;
  const v1::Limits& limits_;
  const JobHooks& hooks_;
  const CancelCheck until_deadline_;
  uint64_t max_frame_bytes_ = 0;
  bool timed_out_ = false;
  absl::Status sent_;
  v1::Phase phase_ = v1::PHASE_UNSPECIFIED;
};

}  // namespace kiln
