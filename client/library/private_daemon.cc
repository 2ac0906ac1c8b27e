#include "client/library/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/library/find_program.h"
#include "client/library/unix_socket.h"
#include "proto/common/digest.h"
#include "proto/common/file_io.h"
#include "proto/common/spawn_setup.h"
#include "proto/common/status.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using KeepWaiting = std::function<absl::Status()>;

constexpr auto kUnavailable = absl::StatusCode::kUnavailable;
constexpr std::chrono::milliseconds kPollInterval{5};

struct PrivateDaemon {
  fs::path program;
  fs::path socket;
};

absl::StatusOr<fs::path> FindProgram() {
  std::error_code error;
  const std::string named = Environment("KILN_DAEMON");
  const fs::path beside = fs::read_symlink("/proc/self/exe", error).replace_filename("kilnd");
  fs::path program = ProgramAt(named.empty() ? beside : fs::path(named));
  if (program.empty() && named.empty()) program = ProgramOnPath("kilnd");
  if (!program.empty()) return program;
  return absl::UnavailableError(
      !named.empty()
          ? "KILN_DAEMON is '" + named + "', which is not a program; set it to the path of kilnd"
          : "cannot find kilnd beside this program or on PATH; set KILN_DAEMON to its path, or "
            "KILN_SERVER to a running daemon");
}

absl::StatusOr<fs::path> PrivateFolder() {
  const fs::path runtime = Environment("XDG_RUNTIME_DIR");
  // After su or in a container, it can name a folder that is missing or another user's.
  struct stat info = {};
  const bool usable = runtime.is_absolute() && stat(runtime.c_str(), &info) == 0 &&
                      S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
                      access(runtime.c_str(), W_OK) == 0;
  fs::path folder = usable ? runtime / "kiln" : fs::path(absl::StrCat("/tmp/kiln-", geteuid()));
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return SystemError(kUnavailable, "cannot create " + folder.string());
  }
  // Whoever can write here can stand in for the daemon, and answer with any code.
  if (lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid() ||
      (info.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return absl::UnavailableError(folder.string() +
                                  " must be a folder that is yours alone (mode 700); remove it, or "
                                  "set XDG_RUNTIME_DIR to one of yours");
  }
  return folder;
}

// Changes whenever kilnd or its worker is rebuilt or replaced, without reading either.
std::string BuildStamp(const fs::path& program) {
  std::string facts;
  for (const fs::path& file : {program, fs::path(program).replace_filename("kiln-worker")}) {
    struct stat info = {};
    stat(file.c_str(), &info);
    absl::StrAppend(&facts, info.st_dev, " ", info.st_ino, " ", info.st_size, " ",
                    info.st_mtim.tv_sec, ".", info.st_mtim.tv_nsec, " ");
  }
  return facts;
}

// What the daemon would inherit from this process, and impose on every later client.
std::string Settings() {
  std::set<std::string> settings = {UserCacheFolder()};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("KILND_")) settings.insert(*variable);
  }
  std::error_code error;
  // A relative path means something else in each folder.
  settings.insert(fs::absolute(Environment("KILND_CACHE_DIR"), error));
  for (const int resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE}) {
    rlimit limit = {};
    getrlimit(resource, &limit);
    settings.insert(absl::StrCat(resource, "=", limit.rlim_cur));
  }
  return absl::StrJoin(settings, "\n");
}

absl::StatusOr<PrivateDaemon> Locate() {
  ASSIGN_OR_RETURN(const fs::path program, FindProgram());
  ASSIGN_OR_RETURN(const fs::path folder, PrivateFolder());
  const std::string name =
      absl::BytesToHexString(DigestOf(BuildStamp(program) + Settings()).hash().substr(0, 8));
  return PrivateDaemon{.program = program, .socket = folder / (name + ".sock")};
}

// The daemon gets none of the caller's descriptors, signal settings or terminal.
absl::StatusOr<pid_t> Spawn(const PrivateDaemon& daemon, int report) {
  SpawnSetup setup;
  posix_spawn_file_actions_adddup2(&setup.files, report, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&setup.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&setup.files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&setup.files, STDERR_FILENO + 1);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&setup.attributes, &all);
  posix_spawnattr_setflags(&setup.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  std::array<std::string, 3> words = {daemon.program, "--private",
                                      "--listen=unix:" + daemon.socket.string()};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t pid = 0;
  if (const int error =
          posix_spawn(&pid, arguments[0], &setup.files, &setup.attributes, arguments, environ)) {
    return SystemError(kUnavailable, "cannot run " + daemon.program.string(), error);
  }
  return pid;
}

// Returns what the daemon printed before it closed the pipe, which it does once it is listening.
absl::StatusOr<std::string> Start(const PrivateDaemon& daemon, const KeepWaiting& keep_waiting) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError(kUnavailable, "cannot make a pipe");
  const UniqueFd reader(ends[0]);
  ASSIGN_OR_RETURN(const pid_t pid, Spawn(daemon, UniqueFd(ends[1]).get()));
  // That process forks the daemon and exits at once.
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));

  std::string printed;
  for (std::array<char, 512> buffer;;) {
    RETURN_IF_ERROR(keep_waiting());
    pollfd waited = {.fd = reader.get(), .events = POLLIN, .revents = 0};
    if (poll(&waited, 1, kPollInterval.count()) <= 0) continue;
    const ssize_t size = read(reader.get(), buffer.data(), buffer.size());
    if (size <= 0) return std::string(absl::StripTrailingAsciiWhitespace(printed));
    printed.append(buffer.data(), size);
  }
}

}  // namespace

absl::StatusOr<UniqueFd> ConnectToPrivateDaemon() {
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, Locate());
  auto connection = ConnectUnix(daemon.socket);
  if (connection.ok()) return connection;
  return absl::UnavailableError("no private daemon is running; the next compile starts one");
}

absl::StatusOr<UniqueFd> ConnectOrStartPrivateDaemon(const KeepWaiting& keep_waiting) {
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, Locate());
  if (auto connection = ConnectUnix(daemon.socket); connection.ok()) return connection;

  // Of many cold clients, one starts the daemon, and the rest find it when their turn comes.
  const UniqueFd turn(
      open(daemon.socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    RETURN_IF_ERROR(keep_waiting());
    std::this_thread::sleep_for(kPollInterval);
  }
  if (auto connection = ConnectUnix(daemon.socket); connection.ok()) return connection;

  ASSIGN_OR_RETURN(const std::string printed, Start(daemon, keep_waiting));
  auto connection = ConnectUnix(daemon.socket);
  if (connection.ok() || printed.empty()) return connection;
  return absl::UnavailableError("cannot start " + daemon.program.string() + ": " + printed);
}

}  // namespace kiln
