// A child of the daemon, and the socket to it. Its id cannot be reused until it is reaped here, so
// signalling it is safe. Destroying it kills and reaps it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>

#include "proto/common/unique_fd.h"

namespace kiln {

class Process {
 public:
  Process(pid_t pid, UniqueFd socket) : pid_(pid), socket_(std::move(socket)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { Stop(); }

  int socket() const { return socket_.get(); }
  bool HasEnded() const;

  // Kills it, unless it is already on its way out, and returns its wait status.
  int Stop();

 private:
  pid_t pid_;
  UniqueFd socket_;
  std::optional<int> wait_status_;
};

}  // namespace kiln
