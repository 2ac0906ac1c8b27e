#include "server/daemon/cache/redis_readers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "server/daemon/cache/signed_entry.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kThreads = 8;
constexpr std::chrono::seconds kPingInterval{1};
constexpr uint64_t kMaxBytesOfLookUp = 256 << 20;

}  // namespace

struct RedisReaders::LookUp {
  std::vector<RedisConnection::Command> commands;
  Mutex mutex;
  std::condition_variable changed;
  std::vector<std::string> values KILN_GUARDED_BY(mutex);
  // The reader has answered, or the caller has stopped waiting.
  bool ended KILN_GUARDED_BY(mutex) = false;
};

RedisReaders::RedisReaders(RedisServer server, uint64_t max_value_bytes, Warn warn)
    : server_(std::move(server)), max_value_bytes_(max_value_bytes), warn_(std::move(warn)) {
  for (int i = 0; i < kThreads; ++i)
    threads_.emplace_back([this, i](const std::stop_token& stop) { Serve(stop, i == 0); });
}

std::vector<std::string> RedisReaders::Get(const std::vector<std::string>& keys) {
  if (keys.empty() || !reachable_) return {};
  const auto look_up = std::make_shared<LookUp>();
  // GET would fetch all of a value that someone else had planted, however large.
  const std::string last_byte = std::to_string(max_value_bytes_ - 1);
  for (const std::string& key : keys)
    look_up->commands.push_back({"GETRANGE", key, "0", last_byte});
  {
    const MutexLock lock(mutex_);
    pending_.push_back(look_up);
  }
  has_work_.notify_one();

  MutexLock lock(look_up->mutex);
  if (!look_up->changed.wait_for(lock, server_.timeout,
                                 [&]() KILN_REQUIRES(look_up->mutex) { return look_up->ended; })) {
    look_up->ended = true;
    Note(absl::DeadlineExceededError(
        absl::StrCat("a look-up took over the --shared-cache-timeout of ",
                     absl::FormatDuration(absl::FromChrono(server_.timeout)))));
  }
  return std::move(look_up->values);
}

void RedisReaders::Serve(const std::stop_token& stop, bool pings) {
  RedisConnection connection(server_);
  // Not PING: Redis may answer that and refuse every read, and after a failed snapshot the reverse.
  const RedisConnection::Command trial_read[] = {{"GETRANGE", RedisKeyFor("ping"), "0", "0"}};
  Clock::time_point next_ping = Clock::now();
  while (!stop.stop_requested()) {
    if (pings && Clock::now() >= next_ping) {
      Note(connection.Run(trial_read));
      next_ping = Clock::now() + kPingInterval;
    }
    MutexLock lock(mutex_);
    const auto has_work = [&]() KILN_REQUIRES(mutex_) { return !pending_.empty(); };
    if (pings ? has_work_.wait_until(lock, stop, next_ping, has_work)
              : has_work_.wait(lock, stop, has_work)) {
      const std::shared_ptr<LookUp> look_up = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      Read(connection, *look_up);
    }
  }
}

void RedisReaders::Read(RedisConnection& connection, LookUp& look_up) {
  if (const MutexLock lock(look_up.mutex); look_up.ended) return;
  uint64_t bytes = 0;
  const absl::Status status = connection.Run(look_up.commands, [&](std::string_view value) {
    const MutexLock lock(look_up.mutex);
    if (look_up.ended) return false;
    look_up.values.emplace_back(value);
    bytes += value.size();
    return bytes < kMaxBytesOfLookUp;
  });
  const MutexLock lock(look_up.mutex);
  // A failure that comes after the caller gave up is old news.
  if (!std::exchange(look_up.ended, true) && !status.ok()) Note(status);
  look_up.changed.notify_one();
}

void RedisReaders::Note(const absl::Status& status) {
  if (!status.ok()) ++errors_;
  if (reachable_.exchange(status.ok()) == status.ok()) return;
  const bool wrong_password = absl::StartsWith(status.message(), "WRONGPASS") ||
                              absl::StartsWith(status.message(), "NOAUTH");
  warn_(status.ok()
            ? absl::StrCat("the shared cache at ", server_.name, " is back")
            : absl::StrCat(
                  "the shared cache at ", server_.name, " is away (", status.message(),
                  "); compiling without it",
                  wrong_password ? "; correct --shared-cache-password-file, and restart" : ""));
}

}  // namespace kiln
