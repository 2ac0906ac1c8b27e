#include "client/kiln-frontend/snapshots/holder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "client/kiln-frontend/observer.h"
#include "client/support/snapshot_folder.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "proto/common/file_io.h"

namespace kiln::frontend {
namespace {

constexpr int kMillisecondsBetweenLooks = 2000;

bool IsReadable(int fd) {
  pollfd waited = {.fd = fd, .events = POLLIN, .revents = 0};
  return poll(&waited, 1, kMillisecondsBetweenLooks) > 0;
}

bool HasWords(int connection) {
  char first = 0;
  return IsOwnUser(connection) && IsReadable(connection) &&
         recv(connection, &first, 1, MSG_PEEK) > 0;
}

void Detach(const std::vector<int>& of_job) {
  prctl(PR_SET_NAME, "kiln-snapshot");
  for (const int fd : of_job) {
    if (fd > STDERR_FILENO) close(fd);
  }
  const UniqueFd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
  BecomeExpendable();
}

UniqueFd Hold(int listener, const std::string& path, std::chrono::milliseconds idle) {
  signal(SIGCHLD, SIG_IGN);
  struct stat own = {};
  stat(path.c_str(), &own);
  for (struct stat now = {}; stat(path.c_str(), &now) == 0 && now.st_ino == own.st_ino;) {
    const auto used = std::chrono::system_clock::from_time_t(now.st_mtime + 1);
    if (std::chrono::system_clock::now() - used > idle) {
      unlink(path.c_str());
      break;
    }
    if (!IsReadable(listener)) continue;
    UniqueFd connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    if (HasWords(connection.get()) && fork() == 0) {
      signal(SIGCHLD, SIG_DFL);
      prctl(PR_SET_NAME, "kiln-frontend");
      return connection;
    }
  }
  _exit(0);
}

}  // namespace

std::vector<int> OpenDescriptors() {
  std::vector<int> listed;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry("/proc/self/fd", error), end; !error && entry != end;
       entry.increment(error))
    listed.push_back(std::stoi(llvm::sys::path::filename(entry->path()).str()));
  // The listing's own is among them.
  llvm::erase_if(listed, [](int fd) { return fcntl(fd, F_GETFD) < 0; });
  return listed;
}

void BecomeExpendable() {
  const Unobserved unobserved;
  WriteAll(UniqueFd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
}

uint64_t OwnMemoryBytes() {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

UniqueFd LeaveSnapshot(UniqueFd listener, const std::string& path, std::chrono::milliseconds idle,
                       const std::vector<int>& of_job) {
  if (const pid_t child = fork(); child != 0) {
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    return {};
  }
  // Whoever ends a job ends all its descendants.
  setsid();
  if (fork() != 0) _exit(0);
  Detach(of_job);
  return Hold(listener.get(), path, idle);
}

}  // namespace kiln::frontend
