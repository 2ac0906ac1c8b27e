// Runs other programs, with no shell between. Thread-safe.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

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
};

// Runs it to its end, and keeps what it prints.
absl::StatusOr<Finished> RunCapturing(const Command& command, const RunOptions& options = {});

// Runs it until a line of its standard error holds `wanted`, then kills it and all that it started.
// Returns that line, or "" if there was none.
absl::StatusOr<std::string> RunUntilItPrints(const Command& command, const RunOptions& options,
                                             std::string_view wanted);

// Runs it to its end on this program's own streams, and returns its exit status.
absl::StatusOr<int> RunAttached(const Command& command);

// Becomes the command. Returns only if that fails.
absl::Status Execute(const Command& command);

// Calls `work` with each number below `count`, in order, on up to `threads` threads.
void InParallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace kiln
