// Runs other programs, with no shell between. Thread-safe.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/common/unique_fd.h"

namespace kiln {

// A program, which is looked for on PATH, and its arguments.
using Command = std::vector<std::string>;

struct Finished {
  // 128 and the signal's number, if one ended it.
  int exit_status = 0;
  std::string output;
  std::string errors;
};

struct RunOptions {
  // Each is NAME=VALUE.
  std::vector<std::string> variables = {};
  // Where it runs. Empty is here.
  std::string folder = {};
  // Kills it, from any thread.
  std::stop_token stop = {};
  // Gives it an empty standard input, in place of this program's.
  bool no_input = false;
  // Descriptors that it gets too, under their own numbers.
  std::vector<int> inherited = {};
};

// A program that has been started, and whose printing is kept. Its owner must reap it.
class CapturedChild {
 public:
  // Ignores the options' stop.
  static absl::StatusOr<CapturedChild> Start(const Command& command, const RunOptions& options);

  pid_t pid() const { return pid_; }
  // Call it once the program has ended.
  absl::StatusOr<Finished> Collect(int exit_status) const;

 private:
  pid_t pid_ = 0;
  UniqueFd output_;
  UniqueFd errors_;
};

// Runs it to its end, and keeps what it prints.
absl::StatusOr<Finished> RunCapturing(const Command& command, const RunOptions& options = {});

// Becomes the command. Returns only if that fails.
absl::Status Execute(const Command& command);

// Calls `work` with each number below `count`, in order, on up to `threads` threads.
void InParallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace kiln
