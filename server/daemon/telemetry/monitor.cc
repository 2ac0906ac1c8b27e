#include "server/daemon/telemetry/monitor.h"

#include <civetweb.h>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

int Send(mg_connection* connection, int status, const std::string& body,
         const char* type = "text/plain; charset=utf-8") {
  mg_response_header_start(connection, status);
  mg_response_header_add(connection, "Content-Type", type, -1);
  mg_response_header_add(connection, "Content-Length", std::to_string(body.size()).c_str(), -1);
  mg_response_header_send(connection);
  if (mg_get_request_info(connection)->request_method != std::string_view("HEAD"))
    mg_write(connection, body.data(), body.size());
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(const Address& address, Sources sources) {
  std::unique_ptr<Monitor> monitor(new Monitor(address, std::move(sources)));
  // Every request ends here, so CivetWeb's files and scripts are never reached.
  mg_callbacks callbacks = {};
  callbacks.begin_request = [](mg_connection* connection) {
    return static_cast<const Monitor*>(mg_get_request_info(connection)->user_data)
        ->Answer(connection);
  };
  callbacks.log_message = [](const mg_connection*, const char*) { return 1; };
  // With "+", an IPv6 wildcard takes IPv4 too.
  const std::string ports =
      address.host == "[::]" ? absl::StrCat("+", address.port) : address.ToString();
  // A silent peer holds a thread until the timeout, and a probe must not wait behind a few.
  const char* options[] = {"listening_ports",    ports.c_str(), "num_threads", "32",
                           "request_timeout_ms", "500",         nullptr};
  monitor->server_ = mg_start(&callbacks, monitor.get(), options);
  mg_server_port bound = {};
  if (monitor->server_ == nullptr || mg_get_server_ports(monitor->server_, 1, &bound) != 1) {
    return absl::FailedPreconditionError(
        "cannot serve metrics on " + address.ToString() +
        "; is that an address of this machine, and is another program using it?");
  }
  monitor->address_.port = bound.port;
  return monitor;
}

Monitor::~Monitor() { mg_stop(server_); }

int Monitor::Answer(mg_connection* connection) const {
  const char* uri = mg_get_request_info(connection)->local_uri;
  const std::string_view path = uri != nullptr ? uri : "";
  if (path == "/metrics")
    return Send(connection, 200, sources_.metrics(), "text/plain; version=0.0.4; charset=utf-8");
  if (path != "/healthz" && path != "/readyz")
    return Send(connection, 404, "try /metrics, /healthz or /readyz\n");
  // Asked for both, since it takes the queue's lock: a daemon that is stuck is not alive.
  const std::string why_not = sources_.why_not_ready();
  return why_not.empty() || path == "/healthz" ? Send(connection, 200, "ok\n")
                                               : Send(connection, 503, why_not + "\n");
}

}  // namespace kiln
