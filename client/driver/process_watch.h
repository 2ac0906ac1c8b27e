// Watches a child and all that it starts, to tell one that works from one that hangs.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <vector>

namespace kiln::cc {

class ProcessWatch {
 public:
  explicit ProcessWatch(pid_t child) : child_(child) {}

  // Call it at least once a second. Time in which this process was itself stopped does not count.
  bool IsHung();
  // The child has spoken, or has been waiting for this process.
  void NoteProgress();
  // This process works for the child too. It is not ended, since it follows the child by itself.
  void AddHelper(pid_t process) { helpers_.push_back(process); }

  // Asks them all to end, so that they can remove their files. Then insists, and reaps the child.
  void End() const;

 private:
  const pid_t child_;
  std::vector<pid_t> helpers_;
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
  bool has_spoken_ = false;
  int idle_looks_ = 0;
  // Clock ticks of CPU: at the last sign of work, and at the first look since the last word.
  int64_t ticks_at_work_ = 0;
  int64_t ticks_at_word_ = -1;
};

}  // namespace kiln::cc
