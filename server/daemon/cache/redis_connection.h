// One connection to Redis or Valkey, opened when it is needed and again after a fault. Its calls
// block, so no request's thread makes them. For one thread at a time.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis's.

namespace kiln {

struct RedisServer {
  // From redis://[USER@]HOST[:PORT][/DB]. No error quotes the URL, in case it holds a password.
  static absl::StatusOr<RedisServer> Parse(const std::string& url);

  // The URL, which holds no secret.
  std::string name;
  std::string host;
  int port = 6379;
  int database = 0;
  std::string user;
  std::string password;
  // How long a look-up waits.
  std::chrono::nanoseconds timeout = std::chrono::milliseconds(400);
};

class RedisConnection {
 public:
  using Command = std::vector<std::string>;
  // Takes the text of each reply in turn. False abandons the rest.
  using OnReply = std::function<bool(std::string_view)>;

  explicit RedisConnection(RedisServer server) : server_(std::move(server)) {}

  // Sends the commands together, so that they cost one round trip. They must be safe to repeat.
  absl::Status Run(std::span<const Command> commands, const OnReply& on_reply = nullptr);

 private:
  struct Close {
    void operator()(redisContext* context) const;
  };

  absl::Status Open();
  absl::Status Exchange(std::span<const Command> commands, const OnReply& on_reply);
  absl::Status Fail(absl::StatusCode code, const std::string& cause);

  const RedisServer server_;
  std::unique_ptr<redisContext, Close> context_;
};

}  // namespace kiln
