#include "client/kiln-frontend/job_runner.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/kiln-frontend/served_job.h"
#include "proto/common/file_io.h"

namespace kiln::frontend {
namespace {

void PassOn(const UniqueFd& printed, int stream) {
  if (!WriteAll(stream, Printed(printed.get()))) Abandon();
}

}  // namespace

JobRunner::~JobRunner() {
  for (const auto& [number, fork] : forks_) kill(fork.pid, SIGTERM);
  for (const auto& [number, fork] : forks_) TEMP_FAILURE_RETRY(waitpid(fork.pid, nullptr, 0));
}

int JobRunner::Run(Words words) {
  const auto is_it = [&](const Job& job) {
    return words.drop_front() == Words(job.command->getArguments());
  };
  const size_t number = llvm::find_if(jobs_, is_it) - jobs_.begin();
  if (number == jobs_.size()) Abandon();
  if (jobs_.size() == 1) return RunServedJob(start_, plan_, jobs_[0], 0, nullptr) ? 0 : 1;

  if (!forks_.contains(number)) Start(number);
  for (size_t next = number + 1;
       next < jobs_.size() && forks_.size() < std::thread::hardware_concurrency(); ++next) {
    if (!forks_.contains(next) && MayStartEarly(jobs_[next])) Start(next);
  }
  const Fork fork = std::move(forks_.extract(number).mapped());
  eventfd_write(fork.turn.get(), 1);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(fork.pid, &status, 0)) < 0 || !WIFEXITED(status) ||
      WEXITSTATUS(status) > 1)
    Abandon();
  PassOn(fork.messages, STDERR_FILENO);
  PassOn(fork.output, STDOUT_FILENO);
  return WEXITSTATUS(status);
}

bool JobRunner::MayStartEarly(const Job& job) const {
  // Only a job that begins with a source needs nothing of another's.
  const auto is_source = [](const clang::driver::InputInfo& input) {
    return input.isFilename() && llvm::StringRef(input.getFilename()) == input.getBaseInput();
  };
  // These files are written as the job goes, and two jobs may have one name for them.
  const bool writes_early = !job.invocation->getCodeGenOpts().OptRecordFile.empty() ||
                            !job.invocation->getFrontendOpts().ModuleOutputPath.empty();
  return job.IsOurs() && !writes_early && llvm::all_of(job.command->getInputInfos(), is_source) &&
         job.invocation->getCodeGenOpts().CudaGpuBinaryFileName.empty() &&
         job.invocation->getCodeGenOpts().OffloadObjects.empty();
}

void JobRunner::Start(size_t number) {
  UniqueFd turn(eventfd(0, EFD_CLOEXEC));
  UniqueFd messages(memfd_create("messages", MFD_CLOEXEC));
  UniqueFd output(memfd_create("output", MFD_CLOEXEC));
  llvm::outs().flush();
  const pid_t parent = getpid();
  const pid_t pid = turn && messages && output ? fork() : -1;
  if (pid < 0) Abandon();
  if (pid > 0) {
    forks_.emplace(number, Fork{pid, std::move(turn), std::move(messages), std::move(output)});
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent || dup2(messages.get(), STDERR_FILENO) < 0 ||
      dup2(output.get(), STDOUT_FILENO) < 0)
    Abandon();
  ForgetObservations();
  bool has_turn = false;
  const auto await_turn = [&] {
    for (eventfd_t count = 0; !has_turn;) has_turn = eventfd_read(turn.get(), &count) == 0;
  };
  const bool succeeded = RunServedJob(start_, plan_, jobs_[number], number, await_turn);
  await_turn();
  SendObservations();
  _exit(succeeded ? 0 : 1);
}

}  // namespace kiln::frontend
