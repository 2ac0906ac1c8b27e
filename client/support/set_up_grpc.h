// gRPC's settings for a whole process, which the library therefore leaves to programs.
#pragma once

#include <grpc/support/log.h>

#include <cstdlib>

#include "absl/synchronization/mutex.h"

namespace kiln {

inline void SetUpGrpc() {
  // It prints each failed handshake. A program reports the cause itself, once.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  // Debian's Abseil keeps a graph of every lock, as a debug build does.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace kiln
