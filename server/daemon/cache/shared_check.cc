#include "server/daemon/cache/shared_check.h"

#include <random>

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

  absl::Status Put(bool remove) {
    const remote::Write write = {key_, remove ? "" : value_};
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
                                        std::stop_token stop) {
  v1::CheckSharedCacheResponse response;
  response.set_address(store.settings().url);
  response.set_read_only(read_only);
  const auto step = [&](const char* name, const std::function<absl::Status()>& act) {
    const Clock::time_point start = Clock::now();
    const absl::Status status = act();
    v1::CheckSharedCacheResponse::Step& result = *response.add_steps();
    result.set_name(name);
    result.set_seconds(std::chrono::duration<double>(Clock::now() - start).count());
    result.set_error(ToUtf8(std::string(status.message())));
    return status.ok();
  };
  Trial trial(store, std::move(stop));
  if (!step("connect", [&] { return trial.InTime(&Trial::Miss); }) ||
      !step("read", [&] { return trial.InTime(&Trial::Miss); }) || read_only ||
      !step("write", [&] { return trial.Put(/*remove=*/false); }))
    return response;
  if (step("read back", [&] { return trial.InTime(&Trial::Hit); })) {
    step("remove", [&] { return trial.Put(/*remove=*/true); });
  } else {
    trial.Put(/*remove=*/true).IgnoreError();
  }
  return response;
}

}  // namespace kiln
