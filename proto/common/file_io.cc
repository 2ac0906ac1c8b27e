#include "proto/common/file_io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "proto/common/status.h"
#include "proto/common/text.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratchPrefix = ".kiln-";

absl::Status CannotRead(const std::string& name) {
  const int error = errno;
  return SystemError(absl::StatusCode::kNotFound, "cannot read '" + name + "'", error);
}

}  // namespace

absl::StatusOr<std::string> ReadToEnd(int fd, const std::string& name, size_t max_bytes) {
  struct stat info = {};
  if (fstat(fd, &info) != 0) return CannotRead(name);
  std::string bytes;
  size_t size = 0;
  // One more than the file's size, so that the read which finds its end needs no more room.
  for (size_t room = info.st_size + 1; room <= max_bytes + 1;) {
    bytes.resize(room);
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, bytes.data() + size, room - size));
    if (got < 0) return CannotRead(name);
    if (got == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += got;
    if (size == room) room = size > max_bytes ? size + 1 : std::min(room * 2 + 4096, max_bytes + 1);
  }
  return absl::OutOfRangeError("'" + name + "' is over the limit of " + FormatBytes(max_bytes) +
                               "; split it");
}

absl::StatusOr<std::string> ReadWholeFile(const fs::path& path, size_t max_bytes) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return CannotRead(path);
  return ReadToEnd(file.get(), path, max_bytes);
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

absl::Status ReplaceStandardInput(std::string_view bytes) {
  const UniqueFd copy(memfd_create("input", MFD_CLOEXEC));
  if (copy && WriteAll(copy.get(), bytes) && lseek(copy.get(), 0, SEEK_SET) == 0 &&
      dup2(copy.get(), STDIN_FILENO) >= 0)
    return absl::OkStatus();
  return SystemError(absl::StatusCode::kResourceExhausted, "cannot copy the standard input");
}

absl::Status ReplaceFile(const fs::path& path, std::string_view bytes,
                         const fs::path& scratch_folder, mode_t mode) {
  std::random_device random;
  const fs::path temporary = scratch_folder / absl::StrCat(std::string(kScratchPrefix),
                                                           absl::Hex(random(), absl::kZeroPad8),
                                                           absl::Hex(random(), absl::kZeroPad8));
  UniqueFd file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file && WriteAll(file.get(), bytes) && close(file.Release()) == 0 &&
      rename(temporary.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  const int error = errno;
  unlink(temporary.c_str());
  return SystemError(absl::StatusCode::kPermissionDenied, "cannot write '" + path.string() + "'",
                     error);
}

bool IsScratchFile(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with(kScratchPrefix) && name.size() > kScratchPrefix.size() + 8 &&
         std::ranges::all_of(name.substr(kScratchPrefix.size()), absl::ascii_isxdigit);
}

}  // namespace kiln
