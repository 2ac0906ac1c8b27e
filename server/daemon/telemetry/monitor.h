// Serves /metrics, /healthz and /readyz over plain HTTP, on threads of its own, until it is
// destroyed.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/common/address.h"

struct mg_connection;
struct mg_context;

namespace kiln {

class Monitor {
 public:
  // Both are called on any thread.
  struct Sources {
    std::function<std::string()> metrics;
    // Why the daemon should get no jobs, or "".
    std::function<std::string()> why_not_ready;
  };

  static absl::StatusOr<std::unique_ptr<Monitor>> Start(const Address& address, Sources sources);
  ~Monitor();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  Monitor(Address address, Sources sources)
      : address_(std::move(address)), sources_(std::move(sources)) {}
  int Answer(mg_connection* connection) const;

  Address address_;
  const Sources sources_;
  mg_context* server_ = nullptr;
};

}  // namespace kiln
