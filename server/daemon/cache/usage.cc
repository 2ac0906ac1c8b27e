#include "server/daemon/cache/usage.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "proto/common/own_folder.h"
#include "proto/common/status.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

constexpr size_t kDigits = 20;
constexpr size_t kFileBytes = 2 * (kDigits + 1);

std::optional<Usage> Read(const UniqueFd& file) {
  std::string text(kFileBytes, '\0');
  Usage usage;
  if (pread(file.get(), text.data(), text.size(), 0) != std::ssize(text) ||
      !absl::SimpleAtoi(text.substr(0, kDigits), &usage.bytes) ||
      !absl::SimpleAtoi(text.substr(kDigits), &usage.entries)) {
    return std::nullopt;
  }
  return usage;
}

// The lock is held for microseconds. A daemon that is suspended with it must not hold up a job.
bool LockSoon(const UniqueFd& file) {
  for (int tries = 0; tries < 200; ++tries) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace

std::optional<Usage> ReadUsage(const std::filesystem::path& file) {
  return Read(UniqueFd(open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)));
}

absl::StatusOr<std::optional<Usage>> UpdateUsage(
    const std::filesystem::path& file,
    const std::function<std::optional<Usage>(std::optional<Usage>)>& change) {
  const auto failure = [&] {
    return SystemError(absl::StatusCode::kUnavailable, "cannot update " + file.string());
  };
  const UniqueFd opened(
      open(file.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, kOwnFileMode));
  if (!opened || !LockSoon(opened)) return failure();
  const std::optional<Usage> usage = change(Read(opened));
  if (!usage) return usage;
  const std::string text = absl::StrFormat("%020d %020d\n", std::max<int64_t>(usage->bytes, 0),
                                           std::max<int64_t>(usage->entries, 0));
  if (pwrite(opened.get(), text.data(), text.size(), 0) != std::ssize(text)) return failure();
  return usage;
}

}  // namespace kiln
