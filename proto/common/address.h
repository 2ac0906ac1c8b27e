// Where a daemon listens: `unix:PATH` or `HOST:PORT`.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace kiln {

struct Address {
  static absl::StatusOr<Address> Parse(const std::string& text);

  bool IsUnix() const { return !socket_path.empty(); }
  std::string ToString() const;

  // Absolute. Empty for TCP.
  std::filesystem::path socket_path;
  // An IPv6 address keeps its brackets.
  std::string host;
  int port = 0;
};

}  // namespace kiln
