#include "server/daemon/pool/warm_parent.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "proto/common/frames.h"
#include "proto/common/spawn_setup.h"
#include "proto/common/status.h"
#include "server/job/worker.pb.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxControlFrameBytes = 1 << 20;

// Only a parent that is stopped or stuck takes this long.
CancelCheck ParentTimeout() {
  return [deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30)] {
    return std::chrono::steady_clock::now() < deadline
               ? absl::OkStatus()
               : absl::UnavailableError("kiln-worker does not answer");
  };
}

absl::StatusOr<std::array<UniqueFd, 2>> SocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(absl::StatusCode::kUnavailable, "cannot make a socket for a worker");
  }
  return std::array{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

absl::Status CannotStart(const std::string& what, int error) {
  if (error != EAGAIN) return SystemError(absl::StatusCode::kUnavailable, what, error);
  return absl::ResourceExhaustedError(
      what + ": there are too many tasks; raise `ulimit -u` or the container's limit on them");
}

// The daemon has threads, so it must not fork.
absl::StatusOr<std::unique_ptr<Process>> Spawn(const UniqueFd& program) {
  ASSIGN_OR_RETURN(auto ends, SocketPair());
  // Out of the way of the control socket.
  const UniqueFd executable(fcntl(program.get(), F_DUPFD_CLOEXEC, kControlFd + 1));

  SpawnSetup setup;
  posix_spawn_file_actions_adddup2(&setup.files, ends[1].get(), kControlFd);
  posix_spawn_file_actions_addopen(&setup.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // In a group of its own, Ctrl-C at the daemon's terminal does not reach it.
  posix_spawnattr_setflags(&setup.attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&setup.attributes, &none);

  char name[] = "kiln-worker";
  char* arguments[] = {name, nullptr};
  // Nothing of the daemon's environment reaches a job. This puts malloc's memory in huge pages, and
  // keeps each small block that is freed for the next of its size.
  char tunables[] =
      "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=65535:glibc.malloc.mxfast=0";
  char* environment[] = {tunables, nullptr};
  pid_t pid = 0;
  if (const int error = posix_spawn(&pid, executable.ProcPath().c_str(), &setup.files,
                                    &setup.attributes, arguments, environment)) {
    return CannotStart("cannot run kiln-worker", error);
  }
  return std::make_unique<Process>(pid, std::move(ends[0]));
}

}  // namespace

absl::StatusOr<v1::Capabilities> WarmParent::Start() {
  process_.reset();
  ASSIGN_OR_RETURN(auto process, Spawn(program_));
  v1::Capabilities capabilities;
  if (!WriteFrame(process->socket(), limits_).ok() ||
      !ReadFrame(process->socket(), capabilities, kMaxControlFrameBytes, ParentTimeout()).ok()) {
    return absl::UnavailableError(
        "kiln-worker failed to start; it must come from the same build as kilnd");
  }
  process_ = std::move(process);
  return capabilities;
}

absl::StatusOr<std::unique_ptr<Process>> WarmParent::Fork() {
  if (process_ != nullptr) {
    auto fork = AskForFork();
    if (fork.ok() || absl::IsResourceExhausted(fork.status())) return fork;
  }
  ++restarts_;
  RETURN_IF_ERROR(Start().status());
  return AskForFork();
}

absl::StatusOr<std::unique_ptr<Process>> WarmParent::AskForFork() {
  ASSIGN_OR_RETURN(auto ends, SocketPair());
  RETURN_IF_ERROR(SendDescriptor(process_->socket(), ends[1].get()));
  worker::Forked forked;
  RETURN_IF_ERROR(ReadFrame(process_->socket(), forked, kMaxControlFrameBytes, ParentTimeout()));
  if (forked.error() != 0) return CannotStart("cannot fork", forked.error());
  return std::make_unique<Process>(forked.pid(), std::move(ends[0]));
}

}  // namespace kiln
