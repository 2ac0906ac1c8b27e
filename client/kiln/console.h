// Standard error, shared by the threads that compile. On a terminal, its last line shows progress.
// Thread-safe.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "client/support/exit_status.h"
#include "kiln/v1/service.pb.h"
#include "proto/common/mutex.h"

namespace kiln {

// "kiln: error: ...", as one line for standard error.
std::string FormatError(const std::string& message);
// Prints the error, if it is one, and returns its exit status.
ExitStatus Report(const absl::Status& status);

// Writes to standard output.
ExitStatus Print(const std::string& text);

class Console {
 public:
  explicit Console(size_t jobs);

  bool ShowsProgress() const { return columns_ > 0; }
  void SetPhase(const std::string& job, v1::Phase phase);
  void SetProgress(const std::string& job, const v1::Progress& progress);
  // Prints what a job has to say, in one piece, and takes it off the progress line.
  void Finish(const std::string& job, const std::string& text);

 private:
  void Redraw(const std::string& text_above) KILN_REQUIRES(mutex_);

  const size_t jobs_;
  const size_t columns_;
  Mutex mutex_;
  size_t finished_ KILN_GUARDED_BY(mutex_) = 0;
  // What each job is doing.
  std::map<std::string, std::string> active_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
