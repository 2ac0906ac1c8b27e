#include "server/daemon/cache/shared_readers.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace kiln {
namespace {

// As many are started as look-ups overlap. A store with cheap requests is quick, and has few
// places.
constexpr size_t kMaxReaders = 64;
constexpr size_t kMaxReadersOfCheapStore = 8;
// More are units, of which any will do.
constexpr size_t kKeysOfResult = 2;
constexpr int kSlowMissesOfFault = 3;
constexpr uint64_t kMaxBytesOfLookUp = 256 << 20;
constexpr std::chrono::seconds kTrialInterval{1};
constexpr std::chrono::seconds kLongestRest{64};
// After this long, one value that never comes in time no longer keeps the whole store away.
constexpr std::chrono::seconds kTimeToTryFailedKeys{60};

}  // namespace

absl::Status TooSlow(const remote::Store& store) {
  return absl::DeadlineExceededError(
      absl::StrCat("a look-up took over the --shared-cache-timeout of ",
                   absl::FormatDuration(absl::FromChrono(store.settings().timeout)),
                   "; check the server and the way to it, or raise that"));
}

absl::Status CheckTimeOfMiss(const remote::Store& store, std::chrono::nanoseconds time) {
  if (2 * time <= store.settings().timeout) return absl::OkStatus();
  return absl::DeadlineExceededError(
      absl::StrCat("a miss takes over half of the --shared-cache-timeout of ",
                   absl::FormatDuration(absl::FromChrono(store.settings().timeout)),
                   "; check the server and the way to it, or raise that"));
}

struct SharedReaders::LookUp {
  explicit LookUp(std::span<const CacheKey> keys)
      : keys(keys.begin(), keys.end()), values(keys.size()) {}

  // These two say whether the look-up had not yet ended.
  bool Take(size_t index, std::string value) {
    const MutexLock lock(mutex);
    if (ended) return false;
    bytes += value.size();
    values[index] = std::move(value);
    return bytes < kMaxBytesOfLookUp;
  }
  bool IsAwaited() {
    const MutexLock lock(mutex);
    return !ended;
  }

  const std::vector<CacheKey> keys;
  Mutex mutex;
  std::condition_variable changed;
  std::vector<std::string> values KILN_GUARDED_BY(mutex);
  uint64_t bytes KILN_GUARDED_BY(mutex) = 0;
  absl::Status status KILN_GUARDED_BY(mutex);
  // The reader has answered, or the caller has stopped waiting.
  bool ended KILN_GUARDED_BY(mutex) = false;
};

SharedReaders::SharedReaders(const remote::Store& store, Spell& outage, Warn warn)
    : store_(store), outage_(outage), warn_(std::move(warn)), watcher_([this] { Watch(); }) {
  const MutexLock lock(mutex_);
  readers_.emplace_back([this] { Serve(); });
  idle_threads_ = 1;
}

SharedReaders::~SharedReaders() { stop_.request_stop(); }

std::vector<std::string> SharedReaders::Get(std::span<const CacheKey> keys) {
  if (keys.empty() || !reachable_) return std::vector<std::string>(keys.size());
  const Clock::time_point start = Clock::now();
  const auto look_up = std::make_shared<LookUp>(keys);
  {
    const MutexLock lock(mutex_);
    pending_.push_back(look_up);
    if (pending_.size() > idle_threads_ &&
        readers_.size() < (store_.HasCheapRequests() ? kMaxReadersOfCheapStore : kMaxReaders)) {
      try {
        readers_.emplace_back([this] { Serve(); });
        ++idle_threads_;
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it waits its turn.
      }
    }
  }
  has_work_.notify_one();

  MutexLock lock(look_up->mutex);
  look_up->changed.wait_for(lock, store_.settings().timeout,
                            [&]() KILN_REQUIRES(look_up->mutex) { return look_up->ended; });
  absl::Status status = std::exchange(look_up->ended, true) ? look_up->status : TooSlow(store_);
  std::vector<std::string> values = std::move(look_up->values);
  const bool is_miss = look_up->bytes == 0;
  lock.unlock();
  if (status.ok() && keys.size() <= kKeysOfResult) status = NoteTime(start, is_miss);
  if (!status.ok())
    NoteFailure(
        status,
        keys.first(absl::IsDeadlineExceeded(status) ? std::min(keys.size(), kKeysOfResult) : 0));
  return values;
}

// Misses that overlap count as one, since each may have had to open a connection.
absl::Status SharedReaders::NoteTime(Clock::time_point start, bool is_miss) {
  const Clock::time_point end = Clock::now();
  absl::Status status = is_miss ? CheckTimeOfMiss(store_, end - start) : absl::OkStatus();
  const MutexLock lock(mutex_);
  if (status.ok()) {
    slow_misses_ = 0;
  } else if (start >= slow_miss_ended_) {
    ++slow_misses_;
    slow_miss_ended_ = end;
  }
  return slow_misses_ >= kSlowMissesOfFault ? status : absl::OkStatus();
}

std::string SharedReaders::latest_error() const {
  const MutexLock lock(mutex_);
  return latest_error_;
}

void SharedReaders::Serve() {
  const std::stop_token stop = stop_.get_token();
  MutexLock lock(mutex_);
  while (has_work_.wait(lock, stop, [&]() KILN_REQUIRES(mutex_) { return !pending_.empty(); })) {
    const std::shared_ptr<LookUp> look_up = std::move(pending_.front());
    pending_.pop_front();
    --idle_threads_;
    lock.unlock();
    absl::Status status;
    if (look_up->IsAwaited() && reachable_)
      status = Read(look_up->keys, std::bind_front(&LookUp::Take, look_up));
    // Before the caller goes on, or its next look-up would start a thread.
    lock.lock();
    ++idle_threads_;
    lock.unlock();
    {
      const MutexLock own(look_up->mutex);
      look_up->status = std::move(status);
      look_up->ended = true;
    }
    look_up->changed.notify_one();
    lock.lock();
  }
}

// A trial is a read, and not a ping: Redis may answer one and refuse the other.
void SharedReaders::Watch() {
  const std::stop_token stop = stop_.get_token();
  const auto is_away = [this] { return !reachable_; };
  std::vector<CacheKey> keys;
  while (!stop.stop_requested()) {
    if (keys.empty()) keys = {CacheKey(64, '0')};
    const bool was_away = is_away();
    const Clock::time_point start = Clock::now();
    bool is_hit = false;
    absl::Status status = Read(keys, [&](size_t, const std::string&) { return is_hit = true; });
    if (stop.stop_requested()) return;
    if (const Clock::duration time = Clock::now() - start; status.ok() && was_away) {
      if (time > store_.settings().timeout) status = TooSlow(store_);
      if (!is_hit) status.Update(CheckTimeOfMiss(store_, time));
    }
    if (!status.ok()) NoteFailure(status, {});
    if (status.ok() && was_away) NoteReturn();

    MutexLock lock(mutex_);
    if (store_.HasCheapRequests()) {
      went_away_.wait_for(lock, stop, kTrialInterval, is_away);
    } else {
      went_away_.wait(lock, stop, is_away);
    }
    if (is_away()) {
      went_away_.wait_until(lock, stop, std::max(away_since_ + rest_, start + kTrialInterval),
                            [] { return false; });
    }
    const bool is_recent = is_away() && Clock::now() < away_since_ + kTimeToTryFailedKeys;
    keys = is_recent ? failed_keys_ : std::vector<CacheKey>();
  }
}

absl::Status SharedReaders::Read(std::span<const CacheKey> keys,
                                 const remote::Connection::OnValue& on_value) {
  MutexLock lock(mutex_);
  if (connections_.empty()) connections_.push_back(store_.Connect(stop_.get_token()));
  std::unique_ptr<remote::Connection> connection = std::move(connections_.back());
  connections_.pop_back();
  lock.unlock();
  absl::Status status = connection->Get(keys, on_value);
  lock.lock();
  connections_.push_back(std::move(connection));
  return status;
}

void SharedReaders::NoteFailure(const absl::Status& status, std::span<const CacheKey> keys) {
  ++errors_;
  const bool is_news = outage_.Begins();
  const bool is_relapse = !relapses_.Begins();
  const MutexLock lock(mutex_);
  latest_error_ = std::string(status.message());
  if (is_news) {
    has_warned_ = true;
    warn_(absl::StrCat("the shared cache at ", store_.settings().url,
                       " is away, and compiles go on without it: ", status.message()));
  }
  if (!reachable_.exchange(false)) return;
  rest_ = std::clamp<Clock::duration>(is_relapse ? 2 * rest_ : Clock::duration(), kTrialInterval,
                                      kLongestRest);
  away_since_ = Clock::now();
  failed_keys_.assign(keys.begin(), keys.end());
  went_away_.notify_one();
}

void SharedReaders::NoteReturn() {
  const MutexLock lock(mutex_);
  reachable_ = true;
  slow_misses_ = 0;
  if (std::exchange(has_warned_, false))
    warn_(absl::StrCat("the shared cache at ", store_.settings().url, " is back"));
}

}  // namespace kiln
