#include "client/support/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// The most that kilnd's --max-input can be.
constexpr size_t kMaxFileBytes = 1 << 30;

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool WriteAndClose(const std::string& path, int flags, std::string_view bytes) {
  UniqueFd file(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666));
  return file && WriteAll(file.get(), bytes) && close(file.Release()) == 0;
}

bool Replace(fs::path path, std::string_view bytes) {
  std::error_code error;
  if (fs::is_symlink(path, error)) {
    path = fs::weakly_canonical(path.parent_path() / fs::read_symlink(path, error), error);
  }
  std::random_device random;
  const fs::path temporary =
      path.parent_path() / absl::StrCat(".kiln-", absl::Hex(random()), absl::Hex(random()));
  if (WriteAndClose(temporary, O_CREAT | O_EXCL, bytes) &&
      rename(temporary.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  unlink(temporary.c_str());
  errno = cause;
  return false;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const auto failure = [&] {
    return SystemError(absl::StatusCode::kNotFound, "cannot read '" + path + "'");
  };
  const UniqueFd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info = {};
  if (!file || fstat(file.get(), &info) != 0) return failure();

  std::string bytes;
  size_t size = 0;
  // One more than the file's size, so that the read which finds its end needs no more room.
  for (size_t room = info.st_size + 1; room <= kMaxFileBytes + 1;) {
    bytes.resize(room);
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), bytes.data() + size, room - size));
    if (got < 0) return failure();
    if (got == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += got;
    if (size == room)
      room = size > kMaxFileBytes ? size + 1 : std::min(room * 2 + 4096, kMaxFileBytes + 1);
  }
  return absl::InvalidArgumentError("'" + path + "' is over the limit of 1 GiB; split the module");
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  struct stat info = {};
  bool written = false;
  if (path == "-" || path == "/dev/stdout") {
    written = WriteAll(STDOUT_FILENO, bytes);
  } else if (stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    written = WriteAndClose(path, 0, bytes);
  } else {
    written = Replace(path, bytes);
  }
  return written ? absl::OkStatus()
                 : SystemError(absl::StatusCode::kPermissionDenied, "cannot write '" + path + "'");
}

}  // namespace kiln
