// A connection that carries any bytes, with or without TLS. For one thread at a time.
#pragma once

#include "server/daemon/remote/curl.h"

namespace kiln::remote {

// Each call fails with DEADLINE_EXCEEDED if nothing moves for the server's `patience`.
class Stream {
 public:
  Stream(const Server& server, std::stop_token stop)
      : server_(server), stop_(std::move(stop)), transfer_(server, "") {}

  absl::Status Open();
  absl::Status Send(std::string_view bytes);
  // At least one byte, in a buffer that the next call reuses.
  absl::StatusOr<std::string_view> Receive();

 private:
  absl::Status Await(short events);

  const Server& server_;
  const std::stop_token stop_;
  Transfer transfer_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  std::array<char, 64 << 10> buffer_;
};

}  // namespace kiln::remote
