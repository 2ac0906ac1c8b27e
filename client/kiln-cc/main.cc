// kiln-cc COMPILER ARGS...: a compiler launcher. It repeats a recorded result, or runs clang's
// front end here and the rest on the service, or else becomes the real compiler. Each way, the
// result is the compiler's own.

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "client/driver/user_command.h"
#include "client/kiln-cc/ccache.h"
#include "client/kiln-cc/saved_reply.h"
#include "client/kiln-cc/served_command.h"
#include "client/support/exit_status.h"
#include "client/support/files.h"
#include "client/support/launcher.h"
#include "client/support/local_runs.h"
#include "llvm/Support/Process.h"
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
    "  KILN_INCREMENTAL=1    compile only the functions that changed, and keep the includes "
    "parsed\n"
    "  KILN_SNAPSHOT_MEMORY=SIZE, KILN_SNAPSHOT_IDLE=TIME   limits on keeping them\n"
    "  KILN_SEARCH=1         try many settings: for the smallest code at -Os and -Oz, or less "
    "scratch\n"
    "  KILN_NO_DIRECT=1      run the front end even where nothing has changed\n"
    "  KILN_TRANSFORMS=1     add Kiln's transforms; by default the object is clang's\n";

constexpr int kCommandNotFound = 127;

Outcome TryService(const Command& command) {
  const std::filesystem::path compiler = FindCompiler(command);
  const std::optional<Local> screened = Screen(command, compiler);
  Outcome outcome = screened ? *screened : Serve(command, compiler);
  // Asking for the target costs a run of the compiler, and only KILN_STRICT needs the answer.
  if (auto* local = std::get_if<Local>(&outcome); local != nullptr &&
                                                  local->kind == Local::Kind::kUnknownTarget &&
                                                  IsStrict() && MayCompileOurTarget(command)) {
    local->kind = Local::Kind::kUnsupported;
  }
  return outcome;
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

int Report(const Done& done) {
  CountRun(done.local_reason.empty() ? kServed : done.local_reason);
  if (done.is_direct_hit) CountRun(kDirectHit);
  WriteAll(STDERR_FILENO, done.finished.errors);
  absl::Status status = done.saving;
  status.Update(WriteFile("-", done.finished.output));
  return status.ok() ? done.finished.exit_status : Fail(status, kFailed);
}

int Main(const Command& command) {
  if (command.empty() || command[0].starts_with('-')) return PrintUsage("kiln-cc", kUsage, command);
  if (const absl::Status wrong = CheckLauncherVariables(); !wrong.ok())
    return Fail(wrong, kWrongUsage);
  AdaptToUlimits(CompileLocallyInstead(command));
  // Or a socket could take the number of a stream that is closed.
  std::ignore = llvm::sys::Process::FixupStandardFileDescriptors();
  if (SavesReplies()) RemoveEarlierReplies(command);
  const Outcome result = TryService(command);
  if (std::holds_alternative<LeftToCcache>(result)) {
    const absl::Status status = StepAsideFromCcache(command);
    return status.ok() ? kDone : Fail(status, kFailed);
  }
  if (const auto* done = std::get_if<Done>(&result)) return Report(*done);
  const auto& local = std::get<Local>(result);
  if (const std::optional<ExitStatus> refused = RefuseIfForbidden("kiln-cc", local))
    return *refused;
  CountRun(local.reason);
  // gRPC ignores this signal, and the compiler would inherit that.
  signal(SIGPIPE, SIG_DFL);
  return Fail(Execute(command), kCommandNotFound);
}

}  // namespace
}  // namespace kiln::cc

int main(int argc, char** argv) {
  const int exit_status = kiln::cc::Main({argv + 1, argv + argc});
  std::fflush(nullptr);
  std::quick_exit(exit_status);
}
