// kiln-worker: the warm parent of every job. kilnd starts it; worker.proto has their exchange.
//
// It has one thread, so it is safe to fork, and it never sees a user's input, so every job starts
// from the same state. Its forks become children of the daemon, which can then stop and reap them
// itself, and they outlive the parent if that is killed.

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <fstream>
#include <iostream>

#include "proto/common/frames.h"
#include "proto/common/status.h"
#include "server/job/worker.pb.h"
#include "server/worker/compile/capabilities.h"
#include "server/worker/compile/compilation.h"
#include "server/worker/process/crash_handler.h"
#include "server/worker/process/job_process.h"
#include "server/worker/process/memory.h"
#include "server/worker/process/warm_up.h"

namespace kiln {
namespace {

void SetUpProcess() {
  // kilnd starts it through a descriptor, which would otherwise give it its name.
  prctl(PR_SET_NAME, "kiln-worker");
  close_range(kControlFd + 1, UINT_MAX, 0);
  // When the machine runs out of memory, the kernel should take a job before the daemon.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  // A supervisor signals the whole service. The daemon's answer is to drain, which needs its jobs.
  signal(SIGTERM, SIG_IGN);
  DeferFaultSignals();
  MoveProgramToHugePages();
  TuneAllocator();
}

absl::Status ForkOnRequest(const v1::Limits& limits) {
  ASSIGN_OR_RETURN(const UniqueFd socket, ReceiveDescriptor(kControlFd));
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0));
  if (pid == 0) {
    close(kControlFd);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    RunJobProcess(socket.get(), limits);
  }
  worker::Forked forked;
  forked.set_pid(pid);
  forked.set_error(pid < 0 ? errno : 0);
  return WriteFrame(kControlFd, forked);
}

absl::Status Serve() {
  v1::Limits limits;
  if (!ReadFrame(kControlFd, limits, INT_MAX).ok()) {
    return absl::InvalidArgumentError("this program is started by kilnd, not by hand");
  }
  SetUpProcess();
  InitializeCompiler();
  RETURN_IF_ERROR(WarmUp());
  RETURN_IF_ERROR(WriteFrame(kControlFd, DescribeCompiler()));
  ConsolidateHeap();
  while (true) RETURN_IF_ERROR(ForkOnRequest(limits));
}

}  // namespace
}  // namespace kiln

int main() {
  const absl::Status status = kiln::Serve();
  // The daemon has closed the socket.
  if (absl::IsUnavailable(status)) return EXIT_SUCCESS;
  std::cerr << "kiln-worker: " << status.message() << "\n";
  return EXIT_FAILURE;
}
