#include "server/daemon/pool/process.h"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

namespace kiln {

bool Process::HasEnded() const {
  siginfo_t info = {};
  return wait_status_ || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Process::Stop() {
  if (!wait_status_) {
    kill(pid_, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    wait_status_ = status;
  }
  return *wait_status_;
}

}  // namespace kiln
