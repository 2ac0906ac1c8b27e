// A daemon's settings, once they are checked and their defaults are filled in.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "server/daemon/access/access.h"
#include "server/daemon/cache/result_cache.h"

namespace kiln {

struct DaemonOptions {
  Address address;
  AccessOptions access;
  std::optional<Address> metrics_address;
  std::filesystem::path worker;
  v1::Limits limits;
  // For the messages that gRPC is gathering. Past this, it drops calls.
  uint64_t grpc_buffer_bytes = 0;
  // With an empty folder, there is no cache.
  CacheOptions cache;
  // Zero is never.
  std::chrono::nanoseconds idle_exit{};
  std::chrono::nanoseconds drain_timeout{};
  std::chrono::nanoseconds stall_timeout{};
};

}  // namespace kiln
