// Redis or Valkey. Each key has "kiln:1:" before it, where 1 is the version of signed_entry.h.
// Debian's hiredis has no TLS, so it only writes commands and reads replies.

#include <hiredis/hiredis.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/daemon/remote/stream.h"

namespace kiln::remote {
namespace {

constexpr int kUsualPort = 6379;
constexpr char kKeyPrefix[] = "kiln:1:";

// Commands that are sent together, and so cost one round trip. They must be safe to repeat.
struct Commands {
  void Add(std::initializer_list<std::string_view> command) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string_view word : command) {
      words.push_back(word.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
      sizes.push_back(word.size());
    }
    char* text = nullptr;
    const int size =
        redisFormatCommandArgv(&text, static_cast<int>(words.size()), words.data(), sizes.data());
    if (size < 0) throw std::bad_alloc();
    bytes.append(text, size);
    redisFreeCommand(text);
    ++count;
  }

  std::string bytes;
  size_t count = 0;
};

absl::Status ExplainRefusal(std::string_view reply, const std::string& password) {
  constexpr size_t kMaxBytes = 200;
  // Redis quotes the arguments of a command that it does not know, whole or in part.
  const std::string cause =
      Abbreviate(absl::StrReplaceAll(std::string(reply.substr(0, reply.find(", with args"))),
                                     {{password, "..."}}),
                 kMaxBytes);
  if (reply.starts_with("WRONGPASS") || reply.starts_with("NOAUTH"))
    return absl::UnauthenticatedError(absl::StrCat(
        absl::StripSuffix(cause, "."), "; check the URL's user and --shared-cache-password-file"));
  if (reply.starts_with("ERR max number of clients"))
    return absl::UnavailableError(cause + "; raise its maxclients");
  if (reply.starts_with("LOADING") || reply.starts_with("BUSY"))
    return absl::UnavailableError(cause);
  const char* remedy =
      reply.starts_with("OOM")            ? "; set maxmemory-policy to allkeys-lru"
      : reply.starts_with("NOPERM")       ? "; allow SELECT, GETRANGE, SET and DEL on kiln:*"
      : reply.starts_with("ERR DB index") ? "; correct the number that ends the URL"
      : reply.starts_with("MOVED")        ? "; use a Redis that is not in cluster mode"
                                          : "";
  return absl::FailedPreconditionError(cause + remedy);
}

class RedisStore final : public Store {
 public:
  RedisStore(const Settings& settings, Server server, std::string user,
             std::shared_ptr<Secret> password, uint32_t database)
      : Store(settings),
        server(std::move(server)),
        user(std::move(user)),
        password(std::move(password)),
        database(database) {}

  std::unique_ptr<Connection> Connect(std::stop_token stop) const override;
  bool HasCheapRequests() const override { return true; }

  const Server server;
  const std::string user;
  // Null if there is none.
  const std::shared_ptr<Secret> password;
  const uint32_t database;
};

class RedisConnection final : public Connection {
 public:
  RedisConnection(const RedisStore& store, std::stop_token stop)
      : store_(store), stop_(std::move(stop)) {}

  absl::Status Get(std::span<const std::string> keys, const OnValue& on_value) override {
    // GET would fetch all of a value that someone else had planted, however large.
    const std::string last_byte = std::to_string(kMaxValueBytes - 1);
    Commands commands;
    for (const std::string& key : keys)
      commands.Add({"GETRANGE", kKeyPrefix + key, "0", last_byte});
    return Run(commands, on_value);
  }

  absl::StatusOr<std::vector<size_t>> Put(std::span<const Write> writes) override {
    Commands commands;
    for (const auto& [key, value] : writes) {
      if (value.empty()) {
        commands.Add({"DEL", kKeyPrefix + key});
      } else {
        commands.Add({"SET", kKeyPrefix + key, value});
      }
    }
    RETURN_IF_ERROR(Run(commands, nullptr));
    return std::vector<size_t>();
  }

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  absl::Status Run(const Commands& commands, const OnValue& on_value) {
    const bool was_open = stream_ != nullptr;
    absl::Status status = was_open ? absl::OkStatus() : Open();
    has_replied_ = false;
    if (status.ok()) status = Exchange(commands, on_value);
    if (!status.ok()) stream_.reset();
    // Redis may have restarted, or closed an idle connection, since it was last used.
    return was_open && !has_replied_ && absl::IsUnavailable(status) ? Run(commands, on_value)
                                                                    : status;
  }

  absl::Status Open() {
    Commands greeting;
    if (store_.password != nullptr) {
      password_ = store_.password->Get();
      if (store_.user.empty()) {
        greeting.Add({"AUTH", password_});
      } else {
        greeting.Add({"AUTH", store_.user, password_});
      }
    }
    if (store_.database != 0) greeting.Add({"SELECT", std::to_string(store_.database)});
    reader_.reset(redisReaderCreate());
    if (reader_ == nullptr) throw std::bad_alloc();
    stream_ = std::make_unique<Stream>(store_.server, stop_);
    RETURN_IF_ERROR(stream_->Open());
    return Exchange(greeting, nullptr);
  }

  absl::Status Exchange(const Commands& commands, const OnValue& on_value) {
    RETURN_IF_ERROR(stream_->Send(commands.bytes));
    for (size_t i = 0; i < commands.count; ++i) {
      ASSIGN_OR_RETURN(const Reply reply, Receive());
      has_replied_ = true;
      const std::string_view text(reply->str, reply->len);
      // WRONGTYPE is a fault of one key, and its text will pass for no entry.
      if (reply->type == REDIS_REPLY_ERROR && !text.starts_with("WRONGTYPE"))
        return ExplainRefusal(text, password_);
      if (on_value && !text.empty() && !on_value(i, std::string(text))) {
        stream_.reset();
        break;
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Reply> Receive() {
    for (size_t received = 0; received < 2 * kMaxValueBytes && !stop_.stop_requested();) {
      void* reply = nullptr;
      if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) break;
      if (reply != nullptr) return Reply(static_cast<redisReply*>(reply), freeReplyObject);
      ASSIGN_OR_RETURN(const std::string_view bytes, stream_->Receive());
      if (redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK) break;
      received += bytes.size();
    }
    return absl::UnavailableError("its answer is not Redis's; check the URL's scheme and port");
  }

  const RedisStore& store_;
  const std::stop_token stop_;
  std::string password_;
  // Null while it is closed.
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_{nullptr, redisReaderFree};
  bool has_replied_ = false;
};

std::unique_ptr<Connection> RedisStore::Connect(std::stop_token stop) const {
  return std::make_unique<RedisConnection>(*this, std::move(stop));
}

}  // namespace

OpenedStore OpenRedis(const Settings& settings, const Url& url) {
  uint32_t database = 0;
  if (!url.path.empty() && !absl::SimpleAtoi(url.path.substr(1), &database))
    return absl::InvalidArgumentError("what follows Redis's port is a database; give its number");
  if (!settings.token_file.empty())
    return absl::InvalidArgumentError("Redis takes no token; use --shared-cache-password-file");
  ASSIGN_OR_RETURN(std::shared_ptr<Secret> password, Secret::Open(settings.password_file));
  if (password == nullptr && !url.user.empty()) {
    return absl::InvalidArgumentError(
        "the URL names a user; give its password in --shared-cache-password-file");
  }
  ASSIGN_OR_RETURN(Server server,
                   Server::Make(settings, url.host, url.port == 0 ? kUsualPort : url.port,
                                url.scheme == "rediss"));
  return std::make_shared<RedisStore>(settings, std::move(server), url.user, std::move(password),
                                      database);
}

}  // namespace kiln::remote
