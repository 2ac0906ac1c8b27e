// kiln-cc COMPILER ARGS...: a compiler launcher. It runs clang's front end here and the rest on the
// service, or else becomes the real compiler. Either way the result is the compiler's own.

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "client/driver/scratch_folder.h"
#include "client/kiln-cc/ccache.h"
#include "client/kiln-cc/plan_memo.h"
#include "client/kiln-cc/run_plan.h"
#include "client/kiln-cc/saved_reply.h"
#include "client/support/exit_status.h"
#include "client/support/launcher.h"
#include "client/support/local_runs.h"
#include "proto/common/file_io.h"
#include "proto/common/ulimits.h"

namespace kiln::cc {
namespace {

constexpr char kUsage[] =
    "usage: kiln-cc COMPILER ARGS...\n"
    "\n"
    "Compiles C, C++, OpenCL and HIP device code for RISC-V and AMDGPU through Kiln, and runs\n"
    "COMPILER untouched for anything else. `kiln cache stats` says which it did, and why.\n"
    "\n"
    "  cmake -DCMAKE_CXX_COMPILER_LAUNCHER=kiln-cc ...      or      CCACHE_PREFIX=kiln-cc\n"
    "\n"
    "  KILN_SERVER=ADDRESS   the daemon; by default a private one is started\n"
    "  KILN_SAVE_REPLY=1     leave a.o.kiln.json beside a.o, for `kiln report` and `kiln diff`\n"
    "  KILN_STRICT=1         fail where a RISC-V or AMDGPU compile would run locally\n"
    "  KILN_INCREMENTAL=1    compile only the functions that changed\n"
    "  KILN_TRANSFORMS=1     add Kiln's transforms; by default the object is clang's\n";

constexpr int kCommandNotFound = 127;

Outcome TryService(const Command& command, std::optional<SavedReplies>& replies) {
  const std::filesystem::path compiler = FindCompiler(command);
  std::optional<Local> local = Screen(command, compiler);
  if (!local) {
    absl::StatusOr<Plan> plan = PlanFor(command, compiler);
    if (plan.ok()) return RunPlan(*plan, command, compiler, replies);
    if (absl::IsUnimplemented(plan.status()))
      return Unsupported(std::string(plan.status().message()));
    local = Local{Local::Kind::kUnknownTarget, "command failed"};
  }
  // Asking for the target costs a run of the compiler, and only KILN_STRICT needs the answer.
  if (local->kind == Local::Kind::kUnknownTarget && IsStrict() && MayCompileOurTarget(command))
    local->kind = Local::Kind::kUnsupported;
  return *local;
}

int Fail(const absl::Status& status, int exit_status) {
  PrintError("kiln-cc", status);
  return exit_status;
}

// Becoming the compiler takes no new task, and gives all of this program's memory back.
OnShortage CompileLocallyInstead(const Command& command) {
  if (IsStrict()) return ExitWithCause("kiln-cc");
  return [command](Shortage, const char*) {
    CountRun("short of memory or tasks");
    signal(SIGPIPE, SIG_DFL);
    _exit(Fail(Execute(command), kCommandNotFound));
  };
}

int SaveIfDone(int exit_status, const std::optional<SavedReplies>& replies) {
  if (exit_status != 0 || !replies) return exit_status;
  const absl::Status saved = replies->Write();
  return saved.ok() ? kDone : Fail(saved, kFailed);
}

int Main(const Command& command) {
  if (command.empty() || command[0].starts_with('-')) return PrintUsage("kiln-cc", kUsage, command);
  if (const absl::Status wrong = CheckLauncherVariables(); !wrong.ok())
    return Fail(wrong, kWrongUsage);
  AdaptToUlimits(CompileLocallyInstead(command));
  ScratchFolder::RemoveOnInterrupt();
  if (SavesReplies()) RemoveEarlierReplies(command);
  std::optional<SavedReplies> replies;
  const Outcome result = TryService(command, replies);
  if (std::holds_alternative<LeftToCcache>(result)) {
    const absl::Status status = StepAsideFromCcache(command);
    return status.ok() ? kDone : Fail(status, kFailed);
  }
  if (const auto* done = std::get_if<Done>(&result)) {
    CountRun(kServed);
    WriteAll(STDERR_FILENO, done->messages);
    return SaveIfDone(done->exit_status, replies);
  }
  const auto& local = std::get<Local>(result);
  if (const std::optional<ExitStatus> refused = RefuseIfForbidden("kiln-cc", local))
    return *refused;
  CountRun(local.reason);
  // gRPC ignores this signal, and the compiler would inherit that.
  signal(SIGPIPE, SIG_DFL);
  if (!replies) return Fail(Execute(command), kCommandNotFound);
  const absl::StatusOr<int> ended = RunAttached(command);
  return ended.ok() ? SaveIfDone(*ended, replies) : Fail(ended.status(), kCommandNotFound);
}

}  // namespace
}  // namespace kiln::cc

int main(int argc, char** argv) {
  const int exit_status = kiln::cc::Main({argv + 1, argv + argc});
  std::fflush(nullptr);
  std::quick_exit(exit_status);
}
