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

absl::StatusOr<std::string> ReadBack(const UniqueFd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return ReadToEnd(file.get(), "what the compiler printed", kMaxFileBytes);
}

}  // namespace

absl::StatusOr<CapturedChild> CapturedChild::Start(const Command& command,
                                                   const RunOptions& options) {
  CapturedChild child;
  // Files in memory, unlike pipes, never make the child wait.
  child.output_ = UniqueFd(memfd_create("output", MFD_CLOEXEC));
  child.errors_ = UniqueFd(memfd_create("errors", MFD_CLOEXEC));
  if (!child.output_ || !child.errors_) return CannotRun(command, errno);

  SpawnSetup setup;
  posix_spawn_file_actions_adddup2(&setup.files, child.output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&setup.files, child.errors_.get(), STDERR_FILENO);
  for (const int fd : options.inherited) posix_spawn_file_actions_adddup2(&setup.files, fd, fd);
  if (options.no_input)
    posix_spawn_file_actions_addopen(&setup.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!options.folder.empty())
    posix_spawn_file_actions_addchdir_np(&setup.files, options.folder.c_str());

  // getenv takes the first of two settings.
  std::vector<std::string> environment = options.variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment.emplace_back(*variable);
  const int error = posix_spawnp(&child.pid_, command.front().c_str(), &setup.files, nullptr,
                                 Pointers(command).data(), Pointers(environment).data());
  if (error != 0) return CannotRun(command, error);
  return child;
}

absl::StatusOr<Finished> CapturedChild::Collect(int exit_status) const {
  Finished finished;
  finished.exit_status = exit_status;
  ASSIGN_OR_RETURN(finished.output, ReadBack(output_));
  ASSIGN_OR_RETURN(finished.errors, ReadBack(errors_));
  return finished;
}

absl::StatusOr<Finished> RunCapturing(const Command& command, const RunOptions& options) {
  ASSIGN_OR_RETURN(const CapturedChild child, CapturedChild::Start(command, options));
  {
    // Until the child is reaped, no other process can have its id.
    const std::stop_callback on_stop(options.stop, [&] { kill(child.pid(), SIGKILL); });
    siginfo_t ended;
    TEMP_FAILURE_RETRY(waitid(P_PID, child.pid(), &ended, WEXITED | WNOWAIT));
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child.pid(), &status, 0)) < 0) return CannotRun(command, errno);
  return child.Collect(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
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
