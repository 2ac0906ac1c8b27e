#include "client/support/subprocess.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "client/support/files.h"
#include "proto/common/file_io.h"
#include "proto/common/spawn_setup.h"
#include "proto/common/status.h"
#include "proto/common/ulimits.h"
#include "proto/common/unique_fd.h"

namespace kiln {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

absl::Status CannotRun(const Command& command, int error) {
  return SystemError(absl::StatusCode::kNotFound, "cannot run '" + command.front() + "'", error);
}

absl::StatusOr<std::string> ReadBack(const UniqueFd& file, const Command& command) {
  lseek(file.get(), 0, SEEK_SET);
  return ReadToEnd(file.get(), "the output of " + command.front(), kMaxFileBytes);
}

absl::StatusOr<pid_t> Spawn(const Command& command, const RunOptions& options, int output,
                            int errors, bool in_own_group) {
  SpawnSetup setup;
  posix_spawn_file_actions_adddup2(&setup.files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&setup.files, errors, STDERR_FILENO);
  if (options.no_input)
    posix_spawn_file_actions_addopen(&setup.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!options.folder.empty())
    posix_spawn_file_actions_addchdir_np(&setup.files, options.folder.c_str());
  posix_spawnattr_setflags(&setup.attributes, in_own_group ? POSIX_SPAWN_SETPGROUP : 0);

  // getenv takes the first of two settings.
  std::vector<std::string> environment = options.variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment.emplace_back(*variable);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, command.front().c_str(), &setup.files, &setup.attributes,
                                 Pointers(command).data(), Pointers(environment).data());
  if (error != 0) return CannotRun(command, error);
  return pid;
}

absl::StatusOr<int> Reap(pid_t pid, const Command& command) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) return CannotRun(command, errno);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

absl::StatusOr<std::string> RunUntilItPrints(const Command& command, const RunOptions& options,
                                             std::string_view wanted) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return CannotRun(command, errno);
  const UniqueFd reader(ends[0]);
  ASSIGN_OR_RETURN(const pid_t pid, Spawn(command, options, ends[1], UniqueFd(ends[1]).get(),
                                          /*in_own_group=*/true));
  std::string line;
  for (char next = 0; read(reader.get(), &next, 1) == 1;) {
    if (next == '\n' && line.find(wanted) != std::string::npos) break;
    line = next == '\n' ? "" : std::move(line) + next;
  }
  kill(-pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  return line.find(wanted) != std::string::npos ? line : "";
}

absl::StatusOr<Finished> RunCapturing(const Command& command, const RunOptions& options) {
  // Files in memory, unlike pipes, never make the child wait.
  const UniqueFd output(memfd_create("output", MFD_CLOEXEC));
  const UniqueFd errors(memfd_create("errors", MFD_CLOEXEC));
  if (!output || !errors) return CannotRun(command, errno);
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(command, options, output.get(), errors.get(), /*in_own_group=*/false));
  {
    // Until the child is reaped, no other process can have its id.
    const std::stop_callback on_stop(options.stop, [pid] { kill(pid, SIGKILL); });
    siginfo_t ended;
    TEMP_FAILURE_RETRY(waitid(P_PID, pid, &ended, WEXITED | WNOWAIT));
  }
  Finished finished;
  ASSIGN_OR_RETURN(finished.exit_status, Reap(pid, command));
  ASSIGN_OR_RETURN(finished.output, ReadBack(output, command));
  ASSIGN_OR_RETURN(finished.errors, ReadBack(errors, command));
  return finished;
}

absl::StatusOr<int> RunAttached(const Command& command) {
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(command, {}, STDOUT_FILENO, STDERR_FILENO, /*in_own_group=*/false));
  return Reap(pid, command);
}

absl::Status Execute(const Command& command) {
  execvp(command.front().c_str(), Pointers(command).data());
  return CannotRun(command, errno);
}

void InParallel(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> started = 0;
  const auto take_turns = [&] {
    for (size_t next = started++; next < count; next = started++) work(next);
  };
  std::vector<std::jthread> helpers;
  try {
    for (size_t i = 1; i < AffordableThreads(std::min(count, threads)); ++i)
      helpers.emplace_back(take_turns);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  take_turns();
}

}  // namespace kiln
