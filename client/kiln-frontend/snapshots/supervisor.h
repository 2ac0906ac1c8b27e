// Runs a -cc1 job from the best snapshot that fits it, and has it leave more.
//
// A snapshot is a process that has paused inside clang's lexer, having read only the beginning of
// the main file. The job runs in a fork of it, which takes the new rest of the file and goes on, so
// clang does exactly what it would have done from the start. That process is the job's runner, and
// this one its supervisor. With no snapshot to resume, the runner is a fork of the supervisor.
//
// A snapshot fits while every file and variable that clang has asked about is untouched.
#pragma once

#include <functional>

#include "client/driver/front_end.pb.h"
#include "client/kiln-frontend/plan.h"

namespace kiln::frontend {

class Runner;

struct ResumableJob {
  // Calls RunCc1, with a runner if it is given one. A snapshot goes on with the objects that this
  // used in the job that left it, so `key` must cover whatever it takes from them.
  std::function<bool(Runner*)> run;
  std::string key;
  // Called before the job writes a file.
  std::function<void()> await_turn = {};
};

// Whether the job succeeded. One that cannot use snapshots runs in this process.
bool RunWithSnapshots(const cc::Start& start, Plan& plan, Job& job, const ResumableJob& resumable);

}  // namespace kiln::frontend
