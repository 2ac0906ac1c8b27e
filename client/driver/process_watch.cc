#include "client/driver/process_watch.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/support/ancestors.h"
#include "proto/common/file_io.h"

namespace kiln::cc {
namespace {

using std::chrono::seconds;

constexpr int kMaxIdleSeconds = 10;
// Of CPU. A front end speaks as soon as it has a plan, and again for each module.
constexpr int kMaxSecondsToFirstWord = 10;
constexpr int kMaxSecondsBetweenWords = 600;

std::string FileOf(pid_t process, const std::string& name) {
  return ReadWholeFile(absl::StrCat("/proc/", process, "/", name), 1 << 16).value_or("");
}

std::vector<pid_t> Family(pid_t root) {
  std::vector<pid_t> family = {root};
  for (size_t i = 0; i < family.size(); ++i) {
    std::istringstream children(FileOf(family[i], absl::StrCat("task/", family[i], "/children")));
    for (pid_t child = 0; children >> child;) family.push_back(child);
  }
  return family;
}

// On a busy machine, a process may wait long for a core or a disk.
bool WantsToRun(pid_t process) {
  const std::string status = FileOf(process, "stat");
  const std::string_view rest = std::string_view(status).substr(status.rfind(')') + 1);
  return rest.starts_with(" R") || rest.starts_with(" D");
}

}  // namespace

bool ProcessWatch::IsHung() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_look_ < seconds(1)) return false;
  last_look_ = now;
  int64_t ticks = 0;
  bool wants_to_run = false;
  std::vector<pid_t> processes = Family(child_);
  processes.insert(processes.end(), helpers_.begin(), helpers_.end());
  for (const pid_t process : processes) {
    // Its own time, and that of the children it has reaped.
    for (const int field : {14, 15, 16, 17})
      ticks += StatField(absl::StrCat("/proc/", process), field);
    wants_to_run |= WantsToRun(process);
  }
  const int64_t ticks_a_second = sysconf(_SC_CLK_TCK);
  // A process that wakes now and then only to sleep again is idle too.
  if (wants_to_run || std::abs(ticks - ticks_at_work_) >= ticks_a_second / 10) {
    ticks_at_work_ = ticks;
    idle_looks_ = 0;
  }
  if (ticks_at_word_ < 0) ticks_at_word_ = ticks;
  return ++idle_looks_ > kMaxIdleSeconds ||
         (ticks - ticks_at_word_) / ticks_a_second >=
             (has_spoken_ ? kMaxSecondsBetweenWords : kMaxSecondsToFirstWord);
}

void ProcessWatch::NoteProgress() {
  has_spoken_ = true;
  idle_looks_ = 0;
  ticks_at_word_ = -1;
}

void ProcessWatch::End() const {
  for (const pid_t process : Family(child_)) {
    kill(process, SIGTERM);
    kill(process, SIGCONT);
  }
  const auto deadline = std::chrono::steady_clock::now() + seconds(1);
  while (waitpid(child_, nullptr, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      for (const pid_t process : Family(child_)) kill(process, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace kiln::cc
