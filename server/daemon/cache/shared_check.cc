#include "server/daemon/cache/shared_check.h"

#include <random>
#include <thread>

#include "absl/strings/escaping.h"
#include "proto/common/digest.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "server/daemon/cache/shared_readers.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

// Just over what nginx takes by default, which many objects are too.
constexpr size_t kValueBytes = (1 << 20) + 1024;
// The whole check may take as long as this many look-ups, and at least that long.
constexpr int kTimeouts = 10;
constexpr std::chrono::seconds kLeastTime{5};

class Trial {
 public:
  Trial(const remote::Store& store, std::stop_token stop)
      : store_(store), connection_(store.Connect(std::move(stop))), value_(kValueBytes, '\0') {
    std::random_device device;
    std::seed_seq seed = {device(), device(), device(), device()};
    std::mt19937 random(seed);
    for (char& byte : value_) byte = static_cast<char>(random());
    key_ = absl::BytesToHexString(DigestOf(value_).hash());
  }

  absl::Status Miss() {
    ASSIGN_OR_RETURN(const std::string found, Get());
    if (found.empty()) return absl::OkStatus();
    return absl::DataLossError(
        "it gives something for a key that was never stored, such as a login page; check the URL");
  }

  absl::Status Hit() {
    ASSIGN_OR_RETURN(const std::string found, Get());
    if (found == value_) return absl::OkStatus();
    return absl::DataLossError(
        found.empty() ? "it took an entry, and does not have it; check that it keeps what it is "
                        "sent, and that no proxy remembers a miss"
                      : "it gives other bytes than it took; check for a proxy that changes them");
  }

  absl::Status InTime(absl::Status (Trial::*read)()) {
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR((this->*read)());
    return Clock::now() - start > store_.settings().timeout ? TooSlow(store_) : absl::OkStatus();
  }

  // On a connection that is open.
  absl::Status MissAgain() {
    const Clock::time_point start = Clock::now();
    RETURN_IF_ERROR(Miss());
    return CheckTimeOfMiss(store_, Clock::now() - start);
  }

  // A server may refuse an entry for its size before it looks at anything else.
  absl::Status Write() {
    RETURN_IF_ERROR(Put(value_.substr(0, 1)));
    absl::Status status = Put(value_);
    if (!status.ok()) Put("").IgnoreError();
    return status;
  }

  absl::Status Put(std::string value) {
    const remote::Write write = {key_, std::move(value)};
    ASSIGN_OR_RETURN(const std::vector<size_t> too_large, connection_->Put({&write, 1}));
    if (too_large.empty()) return absl::OkStatus();
    return absl::OutOfRangeError(
        "it refuses an entry of just over 1 MiB as too large; let it take 16 MiB, as with nginx's "
        "client_max_body_size");
  }

 private:
  absl::StatusOr<std::string> Get() {
    std::string found;
    RETURN_IF_ERROR(connection_->Get({&key_, 1}, [&](size_t, std::string value) {
      found = std::move(value);
      return true;
    }));
    return found;
  }

  const remote::Store& store_;
  const std::unique_ptr<remote::Connection> connection_;
  std::string value_;
  // Its own, so that checks do not disturb each other.
  std::string key_;
};

}  // namespace

v1::CheckSharedCacheResponse CheckStore(const remote::Store& store, bool read_only,
                                        const std::function<bool()>& is_cancelled) {
  const Clock::time_point deadline =
      Clock::now() + std::max<Clock::duration>(kLeastTime, kTimeouts * store.settings().timeout);
  std::stop_source stop;
  const std::jthread timer([&](const std::stop_token& is_over) {
    while (!is_over.stop_requested() && Clock::now() < deadline && !is_cancelled())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    stop.request_stop();
  });
  v1::CheckSharedCacheResponse response;
  response.set_address(store.settings().url);
  response.set_read_only(read_only);
  const auto step = [&](const char* name, const std::function<absl::Status()>& act) {
    const Clock::time_point start = Clock::now();
    absl::Status status = act();
    if (!status.ok() && stop.stop_requested()) {
      status = absl::DeadlineExceededError(
          "it is too slow to finish; check the server and the way to it, or raise "
          "--shared-cache-timeout");
    }
    v1::CheckSharedCacheResponse::Step& result = *response.add_steps();
    result.set_name(name);
    result.set_seconds(std::chrono::duration<double>(Clock::now() - start).count());
    result.set_error(ToUtf8(std::string(status.message())));
    return status.ok();
  };
  Trial trial(store, stop.get_token());
  if (!step("connect", [&] { return trial.InTime(&Trial::Miss); }) ||
      !step("read", [&] { return trial.MissAgain(); }) || read_only ||
      !step("write", [&] { return trial.Write(); }))
    return response;
  if (step("read back", [&] { return trial.InTime(&Trial::Hit); })) {
    step("remove", [&] { return trial.Put(""); });
  } else {
    trial.Put("").IgnoreError();
  }
  return response;
}

}  // namespace kiln
