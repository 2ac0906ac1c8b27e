// gRPC prints each failed handshake to standard error. A program reports the cause itself, once.
#pragma once

#include <grpc/support/log.h>

#include <cstdlib>

namespace kiln {

// It is for the whole process, so the library leaves it to programs.
inline void QuietGrpc() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
}

}  // namespace kiln
