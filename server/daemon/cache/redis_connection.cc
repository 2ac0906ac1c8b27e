#include "server/daemon/cache/redis_connection.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <re2/re2.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "proto/common/status.h"
#include "proto/common/text.h"

namespace kiln {

absl::StatusOr<RedisServer> RedisServer::Parse(const std::string& url) {
  if (url.starts_with("rediss://")) {
    return absl::InvalidArgumentError(
        "rediss:// is not supported, since Debian's hiredis has no TLS; use redis:// on a private "
        "network, or through a tunnel such as stunnel");
  }
  if (RE2::PartialMatch(url, "://.*:.*@")) {
    return absl::InvalidArgumentError(
        "the URL holds a password, which others could read in the process list; put it in "
        "--shared-cache-password-file");
  }
  RedisServer server;
  server.name = url;
  std::string ipv6;
  std::string port;
  std::string database;
  const RE2 form(
      R"(redis://(?:([\w.-]+)@)?(?:([\w.-]+)|\[([[:xdigit:]:.]+)\])(?::(\d+))?(?:/(\d*))?)");
  if (!RE2::FullMatch(url, form, &server.user, &server.host, &ipv6, &port, &database) ||
      (!port.empty() && !absl::SimpleAtoi(port, &server.port)) || server.port < 1 ||
      server.port > 65535 || (!database.empty() && !absl::SimpleAtoi(database, &server.database))) {
    return absl::InvalidArgumentError("write it as redis://[USER@]HOST[:PORT][/DB]");
  }
  server.host += ipv6;
  return server;
}

void RedisConnection::Close::operator()(redisContext* context) const { redisFree(context); }

absl::Status RedisConnection::Run(std::span<const Command> commands, const OnReply& on_reply) {
  if (context_ != nullptr) {
    // Redis may have restarted, or closed an idle connection, since it was last used.
    if (absl::Status status = Exchange(commands, on_reply); !absl::IsAborted(status)) return status;
  }
  RETURN_IF_ERROR(Open());
  return Exchange(commands, on_reply);
}

absl::Status RedisConnection::Open() {
  // For a connect, and for each read or write that moves nothing.
  const timeval timeout =
      absl::ToTimeval(std::max(absl::Seconds(2), absl::FromChrono(server_.timeout)));
  context_.reset(redisConnectWithTimeout(server_.host.c_str(), server_.port, timeout));
  if (context_ == nullptr) return absl::ResourceExhaustedError("out of memory");
  if (context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK)
    return Fail(absl::StatusCode::kUnavailable, context_->errstr);
  fcntl(context_->fd, F_SETFD, FD_CLOEXEC);

  std::vector<Command> greeting;
  if (!server_.password.empty()) {
    greeting.push_back(server_.user.empty() ? Command{"AUTH", server_.password}
                                            : Command{"AUTH", server_.user, server_.password});
  }
  if (server_.database != 0) greeting.push_back({"SELECT", std::to_string(server_.database)});
  return Exchange(greeting, nullptr);
}

// ABORTED if the connection was closed before the first reply.
absl::Status RedisConnection::Exchange(std::span<const Command> commands, const OnReply& on_reply) {
  for (const Command& command : commands) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    if (redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                               sizes.data()) != REDIS_OK) {
      return Fail(absl::StatusCode::kUnavailable, context_->errstr);
    }
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    void* received = nullptr;
    if (redisGetReply(context_.get(), &received) != REDIS_OK) {
      if (context_->err == REDIS_ERR_IO && errno == EAGAIN)
        return Fail(absl::StatusCode::kDeadlineExceeded, "it does not answer");
      return Fail(i == 0 ? absl::StatusCode::kAborted : absl::StatusCode::kUnavailable,
                  context_->errstr);
    }
    const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(received),
                                                             freeReplyObject);
    const std::string_view text(reply->str, reply->len);
    // WRONGTYPE is a fault of one key, and its text will pass for no entry.
    if (reply->type == REDIS_REPLY_ERROR && !text.starts_with("WRONGTYPE"))
      return Fail(absl::StatusCode::kFailedPrecondition, std::string(text));
    if (on_reply && !on_reply(text)) {
      context_.reset();
      break;
    }
  }
  return absl::OkStatus();
}

absl::Status RedisConnection::Fail(absl::StatusCode code, const std::string& cause) {
  constexpr size_t kMaxBytes = 200;
  context_.reset();
  // Redis quotes the arguments of a command that it does not know.
  return {code, Abbreviate(absl::StrReplaceAll(cause, {{server_.password, "..."}}), kMaxBytes)};
}

}  // namespace kiln
