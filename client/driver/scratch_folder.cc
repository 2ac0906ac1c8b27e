#include "client/driver/scratch_folder.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>

namespace kiln::cc {
namespace {

namespace fs = std::filesystem;

constexpr int kInterrupts[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

std::atomic<const char*> current_folder = nullptr;

sigset_t Interrupts() {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int number : kInterrupts) sigaddset(&interrupts, number);
  return interrupts;
}

// A handler may not list a folder, since that allocates, but it may run a program.
void RemoveAndDie(int number) {
  if (const char* folder = current_folder; folder != nullptr) {
    const pid_t pid = _Fork();
    if (pid == 0) {
      execl("/bin/rm", "rm", "-rf", "--", folder, nullptr);
      _exit(1);
    }
    if (pid > 0) waitpid(pid, nullptr, 0);
  }
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

void ScratchFolder::RemoveOnInterrupt() {
  struct sigaction removing = {};
  removing.sa_handler = RemoveAndDie;
  removing.sa_mask = Interrupts();
  for (const int number : kInterrupts) {
    // What nohup has ignored stays ignored.
    if (struct sigaction old = {};
        sigaction(number, nullptr, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(number, &removing, nullptr);
  }
}

ScratchFolder::ScratchFolder() {
  std::error_code error;
  std::string pattern = fs::temp_directory_path(error) / "kiln-cc-XXXXXX";
  // No interrupt may come between making the folder and recording it.
  const sigset_t interrupts = Interrupts();
  sigset_t earlier;
  pthread_sigmask(SIG_BLOCK, &interrupts, &earlier);
  if (!error && mkdtemp(pattern.data()) != nullptr) {
    path_ = pattern;
    current_folder = path_.c_str();
  }
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

ScratchFolder::~ScratchFolder() {
  std::error_code error;
  fs::remove_all(path_, error);
  current_folder = nullptr;
}

}  // namespace kiln::cc
