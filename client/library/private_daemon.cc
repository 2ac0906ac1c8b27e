#include "client/library/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/library/find_program.h"
#include "client/library/private_folder.h"
#include "proto/common/digest.h"
#include "proto/common/environment.h"
#include "proto/common/own_folder.h"
#include "proto/common/spawn_setup.h"
#include "proto/common/status.h"
#include "proto/common/text_file.h"
#include "proto/common/unix_socket.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using KeepWaiting = std::function<absl::Status()>;

constexpr auto kUnavailable = absl::StatusCode::kUnavailable;
constexpr std::chrono::milliseconds kPollInterval{5};
constexpr char kWrongSettings[] = "kiln-wrong-settings";

struct PrivateDaemon {
  fs::path program;
  fs::path socket;
};

absl::StatusOr<fs::path> FindProgram() {
  const std::string named = Environment("KILN_DAEMON");
  fs::path program = named.empty() ? ProgramBesideOrOnPath("kilnd") : ProgramAt(named);
  if (!program.empty()) return program;
  return absl::UnavailableError(
      !named.empty()
          ? "KILN_DAEMON is '" + named + "', which is not a program; set it to the path of kilnd"
          : "cannot find kilnd beside this program or on PATH; set KILN_DAEMON to its path, or "
            "KILN_SERVER to a running daemon");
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

// For a variable or a line of the configuration file. The settings that name files are cache-dir,
// and those that begin with "tls" or end in "file" or "bundle".
bool NamesRelativePath(const std::string& setting) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(setting, absl::MaxSplits('=', 1));
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
  const size_t start = parts.second.find_first_not_of(" \t\"'");
  return (name.ends_with("dir") || name.ends_with("file") || name.ends_with("bundle") ||
          absl::StrContains(name, "tls")) &&
         start != std::string::npos && !absl::StrContains("/~", parts.second[start]);
}

// What the daemon would inherit from this process, and impose on every later client.
std::string Settings() {
  std::set<std::string> settings;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("KILND_")) settings.insert(*variable);
  }
  if (const std::string config = Environment("KILND_CONFIG"); !config.empty()) {
    // If the file cannot be read, the daemon will say why.
    const std::string text = ReadTextFile(ExpandHome(config).value_or(config)).value_or("?");
    for (const Line& line : ContentLines(text)) settings.insert(line.text);
  }
  // A job with other credentials must neither use the last job's, nor find them expired.
  const auto inherit = [&](const char* scheme, std::initializer_list<const char*> names) {
    if (std::ranges::none_of(settings, [&](const auto& s) { return absl::StrContains(s, scheme); }))
      return;
    for (const char* name : names) settings.insert(absl::StrCat(name, "=", Environment(name)));
  };
  inherit("s3://",
          {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION",
           "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_CA_BUNDLE"});
  inherit("://", {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY",
                  "SSL_CERT_FILE"});
  if (std::ranges::any_of(settings, [](const auto& s) { return absl::StrContains(s, '~'); }))
    settings.insert("home " + Environment("HOME"));
  // A relative path means something else in each folder.
  if (std::error_code error; std::ranges::any_of(settings, NamesRelativePath))
    settings.insert("folder " + fs::current_path(error).string());
  settings.insert(UserCacheFolder());
  for (const int resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC}) {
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

struct Started {
  // What the daemon printed before it closed the pipe, which it does once it is listening.
  std::string printed;
  bool has_wrong_settings = false;
};

absl::StatusOr<Started> Start(const PrivateDaemon& daemon, const KeepWaiting& keep_waiting) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return SystemError(kUnavailable, "cannot make a pipe");
  const UniqueFd reader(ends[0]);
  ASSIGN_OR_RETURN(const pid_t pid, Spawn(daemon, UniqueFd(ends[1]).get()));
  // The spawned process forks the daemon and exits at once.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  constexpr int kUsageError = 2;

  std::string printed;
  for (std::array<char, 512> buffer;;) {
    RETURN_IF_ERROR(keep_waiting());
    pollfd waited = {.fd = reader.get(), .events = POLLIN, .revents = 0};
    if (poll(&waited, 1, kPollInterval.count()) <= 0) continue;
    const ssize_t size = read(reader.get(), buffer.data(), buffer.size());
    if (size <= 0) {
      return Started{.printed = std::string(absl::StripTrailingAsciiWhitespace(printed)),
                     .has_wrong_settings = WIFEXITED(status) && WEXITSTATUS(status) == kUsageError};
    }
    printed.append(buffer.data(), size);
  }
}

// Another user may own a folder above the socket's, and so could swap that one.
absl::StatusOr<UniqueFd> Connect(const PrivateDaemon& daemon) {
  ASSIGN_OR_RETURN(UniqueFd connection, ConnectUnix(daemon.socket));
  if (UserOfUnixPeer(connection.get()) == geteuid()) return connection;
  return absl::UnavailableError(daemon.socket.string() + " is another user's socket; remove it");
}

}  // namespace

bool IsForWrongSettings(const absl::Status& status) {
  return status.GetPayload(kWrongSettings).has_value();
}

absl::StatusOr<UniqueFd> ConnectToPrivateDaemon() {
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, Locate());
  auto connection = Connect(daemon);
  if (connection.ok()) return connection;
  return absl::UnavailableError("no private daemon is running; the next compile starts one");
}

absl::StatusOr<UniqueFd> ConnectOrStartPrivateDaemon(const KeepWaiting& keep_waiting) {
  ASSIGN_OR_RETURN(const PrivateDaemon daemon, Locate());
  if (auto connection = Connect(daemon); connection.ok()) return connection;

  // Of many cold clients, one starts the daemon, and the rest find it when their turn comes.
  const UniqueFd turn(
      open(daemon.socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (flock(turn.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    RETURN_IF_ERROR(keep_waiting());
    std::this_thread::sleep_for(kPollInterval);
  }
  if (auto connection = Connect(daemon); connection.ok()) return connection;

  ASSIGN_OR_RETURN(const Started started, Start(daemon, keep_waiting));
  auto connection = Connect(daemon);
  if (connection.ok() || started.printed.empty()) return connection;
  absl::Status failure(kUnavailable,
                       "cannot start " + daemon.program.string() + ": " + started.printed);
  if (started.has_wrong_settings) failure.SetPayload(kWrongSettings, {});
  return failure;
}

}  // namespace kiln
