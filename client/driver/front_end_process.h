// Runs kiln-frontend, and answers it. front_end.proto has the protocol.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <variant>

#include "client/driver/front_end.pb.h"
#include "client/support/local.h"
#include "client/support/subprocess.h"

namespace kiln::cc {

// Beside this program, or else on PATH. Empty if it is neither.
const std::string& FrontEndProgram();

Local LocalOf(const Event::Local& local);

struct FrontEndRun {
  // All but the build and the terminal.
  Start start;
  Command command;
  // Its folder and its input. A stop ends it, from any thread.
  RunOptions options = {};
  // Takes every event but `steps_aside` and `done`. For a parallel Compile, it is called on a
  // thread of its own, and should return once the token is stopped. No answer ends the run.
  std::function<std::optional<Answer>(Event&, const std::stop_token&)> answer;
};

// A Local if the front end stepped aside, died, hung or was ended. Nothing of it is still running,
// and nothing has been printed.
std::variant<Finished, Local> RunFrontEnd(FrontEndRun run);

}  // namespace kiln::cc
