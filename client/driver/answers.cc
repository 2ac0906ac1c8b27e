#include "client/driver/answers.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "proto/common/unique_fd.h"

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::string PathOrError(const fs::path& path, const std::error_code& error) {
  return error ? absl::StrCat("error ", error.value()) : "path " + path.string();
}

std::string Listing(const std::string& folder) {
  std::vector<std::string> entries;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(folder, error, /*follow_symlinks=*/false), end;
       !error && entry != end; entry.increment(error)) {
    entries.push_back(absl::StrCat(entry->path(), "/", static_cast<int>(entry->type()), "/"));
  }
  std::ranges::sort(entries);
  return Hash(absl::StrCat(error.value(), absl::StrJoin(entries, "")));
}

// LLVM colours by standard error, and measures the terminal of standard output.
std::string Terminal() {
  winsize size = {};
  if (isatty(STDERR_FILENO) == 0) return "";
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return absl::StrCat(size.ws_col);
}

}  // namespace

FileAnswer AnswerOf(std::string_view path, const struct stat& status) {
  FileAnswer answer;
  answer.set_path(path.data(), path.size());
  answer.set_type(status.st_mode & S_IFMT);
  answer.set_device(status.st_dev);
  answer.set_inode(status.st_ino);
  if (S_ISREG(status.st_mode)) {
    answer.set_size(status.st_size);
    answer.set_modified(Nanoseconds(status.st_mtim));
    answer.set_changed(Nanoseconds(status.st_ctim));
  }
  return answer;
}

FileAnswer LookAt(const std::string& path) {
  if (struct stat status = {}; stat(path.c_str(), &status) == 0) return AnswerOf(path, status);
  FileAnswer answer;
  answer.set_error(errno);
  answer.set_path(path);
  return answer;
}

bool HaveSameShape(const FileAnswer& a, const FileAnswer& b) {
  return a.error() == b.error() && a.type() == b.type() && a.size() == b.size();
}

bool HaveSameStamp(const FileAnswer& a, const FileAnswer& b) {
  return HaveSameShape(a, b) && a.device() == b.device() && a.inode() == b.inode() &&
         a.modified() == b.modified() && a.changed() == b.changed();
}

std::string DigestOfFile(int fd, const std::function<void(std::string_view)>& inspect) {
  // Read and not mapped, since a mapped file that shrinks ends the process.
  const auto file = llvm::MemoryBuffer::getOpenFile(fd, "", /*FileSize=*/-1,
                                                    /*RequiresNullTerminator=*/true,
                                                    /*IsVolatile=*/true);
  // A file in /proc is longer than it says.
  if (char more = 0; !file || pread(fd, &more, 1, std::ssize((*file)->getBuffer())) != 0) return "";
  inspect((*file)->getBuffer());
  return Hash((*file)->getBuffer());
}

std::string DigestAt(const std::string& path,
                     const std::function<void(std::string_view)>& inspect) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return DigestOfFile(file.get(), inspect);
}

std::string AnswerTo(const Fact& fact) {
  const std::string& subject = fact.subject();
  std::error_code error;
  switch (fact.kind()) {
    case Fact::VARIABLE: {
      // Hashed, since a record leaves this machine.
      const char* value = std::getenv(subject.c_str());
      return value == nullptr ? "" : Hash(value);
    }
    case Fact::ACCESS:
      return absl::StrCat(access(subject.c_str(), static_cast<int>(fact.mode())) == 0 ? 0 : errno);
    case Fact::LINK:
      return PathOrError(fs::read_symlink(subject, error), error);
    case Fact::REAL_PATH:
      return PathOrError(fs::canonical(subject, error), error);
    case Fact::LISTING:
      return Listing(subject);
    case Fact::PROGRAM:
      return Hash(HeadOfProgram(subject));
    case Fact::WORKING_FOLDER:
      return WorkingFolder();
    case Fact::TERMINAL:
      return Terminal();
    default:
      return "unknown";
  }
}

std::string WorkingFolder() {
  llvm::SmallString<256> folder;
  return llvm::sys::fs::current_path(folder) ? "" : std::string(folder);
}

std::string HeadOfProgram(const std::string& path) {
  std::string head(4096, '\0');
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  head.resize(std::max<ssize_t>(pread(file.get(), head.data(), head.size(), 0), 0));
  return head.starts_with(ELFMAG) ? head : "";
}

std::string BuildIdOf(const std::string& path) {
  using namespace std::string_view_literals;
  // The header of a note that holds a SHA-1, and its owner's name.
  constexpr std::string_view kNote = "\4\0\0\0\24\0\0\0\3\0\0\0GNU\0"sv;
  const std::string head = HeadOfProgram(path);
  const size_t at = head.find(kNote);
  return at == std::string::npos ? head : head.substr(at + kNote.size(), 20);
}

std::string Hash(std::string_view bytes) {
  const auto hash = llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes));
  return {hash.begin(), hash.end()};
}

}  // namespace kiln::cc
