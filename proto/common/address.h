// Where a daemon listens: `unix:PATH` or `HOST:PORT`.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

struct Address {
  static absl::StatusOr<Address> Parse(const std::string& text);

  bool IsUnix() const { return !socket_path.empty(); }
  // A Unix socket or loopback: no other machine can reach it.
  bool IsLocal() const;
  // The host without an IPv6 address's brackets.
  std::string BareHost() const;
  std::string ToString() const;

  // Absolute. Empty for TCP.
  std::filesystem::path socket_path;
  // An IPv6 address keeps its brackets.
  std::string host;
  int port = 0;
};

}  // namespace kiln
