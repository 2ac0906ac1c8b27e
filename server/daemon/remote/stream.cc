#include "server/daemon/remote/stream.h"

#include <poll.h>

#include "proto/common/status.h"

namespace kiln::remote {

absl::Status Stream::Open() {
  transfer_.Set(CURLOPT_CONNECT_ONLY, 1L);
  // Neither of these may take it for HTTP.
  transfer_.Set(CURLOPT_SSL_ENABLE_ALPN, 0L);
  transfer_.Set(CURLOPT_PROXY, "");
  RETURN_IF_ERROR(transfer_.CheckSetUp());
  RETURN_IF_ERROR(transfer_.Explain(Curl().easy_perform(transfer_.handle())));
  return transfer_.Explain(
      Curl().easy_getinfo(transfer_.handle(), CURLINFO_ACTIVESOCKET, &socket_));
}

absl::Status Stream::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t sent = 0;
    const CURLcode code = Curl().easy_send(transfer_.handle(), bytes.data(), bytes.size(), &sent);
    RETURN_IF_ERROR(code == CURLE_AGAIN ? Await(POLLOUT) : transfer_.Explain(code));
    bytes.remove_prefix(sent);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Stream::Receive() {
  for (;;) {
    size_t size = 0;
    const CURLcode code =
        Curl().easy_recv(transfer_.handle(), buffer_.data(), buffer_.size(), &size);
    RETURN_IF_ERROR(code == CURLE_AGAIN ? Await(POLLIN) : transfer_.Explain(code));
    if (size > 0) return std::string_view(buffer_.data(), size);
    if (code == CURLE_OK) return transfer_.Explain(CURLE_GOT_NOTHING);
  }
}

absl::Status Stream::Await(short events) {
  const auto deadline = std::chrono::steady_clock::now() + server_.patience;
  while (!stop_.stop_requested() && std::chrono::steady_clock::now() < deadline) {
    pollfd socket = {.fd = socket_, .events = events, .revents = 0};
    if (poll(&socket, 1, kPollMilliseconds) > 0) return absl::OkStatus();
  }
  return transfer_.Explain(CURLE_OPERATION_TIMEDOUT);
}

}  // namespace kiln::remote
