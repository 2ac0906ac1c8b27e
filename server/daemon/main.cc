// kilnd: the daemon. No LLVM runs in it; see docs/architecture.md.

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "absl/synchronization/mutex.h"
#include "proto/common/status.h"
#include "proto/common/ulimits.h"
#include "server/daemon/config/flags.h"
#include "server/daemon/daemon.h"

namespace kiln {
namespace {

void SetUpProcess() {
  // A build tool waits for every holder of its pipes.
  close_range(STDERR_FILENO + 1, UINT_MAX, 0);
  // Each client takes a descriptor, so raise the limit as far as it goes.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A large module's memory goes back to the kernel with its job. By default the threshold climbs,
  // and each thread's arena keeps the largest that it has seen.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // Debian's Abseil keeps a graph of every lock that gRPC takes, as a debug build does.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Daemon::TakeOverSignals();
}

// No thread exists yet. The first process exits at once, so the client has no child to reap later.
absl::Status Detach() {
  const UniqueFd null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (daemon(/*nochdir=*/0, /*noclose=*/1) != 0 || dup2(null.get(), STDERR_FILENO) < 0) {
    return SystemError(absl::StatusCode::kUnavailable, "cannot detach");
  }
  return absl::OkStatus();
}

[[noreturn]] void Exit(int status) {
  StopLog();
  _exit(status);
}

absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonFlags& flags) {
  if (flags.is_private) RETURN_IF_ERROR(Detach());
  RETURN_IF_ERROR(
      StartLog(flags.log_format,
               flags.is_private ? flags.daemon.address.socket_path.string() + ".log" : ""));
  // Its own threads and gRPC's, and for each worker a call, a slot, two forks and a spare.
  RequireSpareTasks(20 + 5 * std::min(flags.daemon.limits.workers(), 8U));
  return Daemon::Start(flags.daemon);
}

int Run(const DaemonFlags& flags) {
  SetUpProcess();
  // Once it serves, a call that can have no thread is turned away, and its client tries again.
  static std::atomic<bool> is_serving = false;
  // The client that starts a private daemon reads this pipe until it closes. If the daemon is not
  // listening by then, what it wrote there is the reason.
  UniqueFd starter(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  AdaptToUlimits([starter_fd = starter.get()](Shortage shortage, const char* cause) {
    if (!is_serving) {
      dprintf(starter_fd, "kilnd: %s\n", cause);
      _exit(EXIT_FAILURE);
    }
    LogWarning(cause);
    if (shortage == Shortage::kMemory) Exit(EXIT_FAILURE);
  });
  const auto running = Start(flags);
  if (!running.ok()) {
    dprintf(starter.get(), "kilnd: %s\n", std::string(running.status().message()).c_str());
    return absl::IsInvalidArgument(running.status()) ? 2 : EXIT_FAILURE;
  }
  is_serving = true;
  starter = UniqueFd();
  (*running)->Serve();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  const auto parsed = kiln::ParseDaemonFlags(argc, argv);
  const int* exit_status = std::get_if<int>(&parsed);
  return exit_status != nullptr ? *exit_status : kiln::Run(std::get<kiln::DaemonFlags>(parsed));
}
