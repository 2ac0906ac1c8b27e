// kiln-frontend: clang's driver and front end, for kiln-cc and kiln-lsp to run.
// client/driver/front_end.proto says how.

#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "clang/Basic/Stack.h"
#include "client/driver/clang_build.h"
#include "client/kiln-frontend/build.h"
#include "client/kiln-frontend/editor.h"
#include "client/kiln-frontend/observer.h"
#include "client/kiln-frontend/parent.h"
#include "client/support/exit_status.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/TargetSelect.h"

namespace kiln::frontend {
namespace {

void InitializeBackEnds() {
#define KILN_BACK_END(name)           \
  LLVMInitialize##name##TargetInfo(); \
  LLVMInitialize##name##Target();     \
  LLVMInitialize##name##TargetMC();   \
  LLVMInitialize##name##AsmPrinter(); \
  LLVMInitialize##name##AsmParser();
  KILN_BACK_ENDS
#undef KILN_BACK_END
}

// As much as clang gives itself, since it judges by that how deep it may go.
void RaiseStackLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= clang::DesiredStackSize) return;
  limit.rlim_cur = std::min<rlim_t>(clang::DesiredStackSize, limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

int Main(Words arguments) {
  int control = -1;
  if (arguments.size() < 2 || !llvm::to_integer(arguments[0], control)) {
    const bool asks_version = arguments.size() == 1 && llvm::StringRef(arguments[0]) == "--version";
    if (asks_version) std::puts("kiln-frontend " KILN_VERSION ", with clang " KILN_LLVM_VERSION);
    if (!asks_version)
      std::fputs("kiln-frontend is run by kiln-cc and kiln-lsp; use those\n", stderr);
    return asks_version ? kDone : kWrongUsage;
  }
  clang::noteBottomOfStack();
  RaiseStackLimit();
  // The parent may ignore these, and the driver's tools would inherit that.
  for (const int number : {SIGPIPE, SIGCHLD}) signal(number, SIG_DFL);
  // The real compiler will fail in the same way, and write its report.
  llvm::install_fatal_error_handler([](void*, const char* message, bool) {
    StepAside({Local::Kind::kUnsupported, "fatal error in LLVM", std::string(message) + "\n"});
  });

  const cc::Start start = MeetParent(control);
  if (start.clang_build() != cc::kClang.build_id)
    StepAside({Local::Kind::kUnknownTarget, "kiln-frontend is of another build"});
  InitializeBackEnds();
  StartObserving(start);
  if (!start.has_editor()) Finish(RunBuildCommand(start, arguments.drop_front()));
  RunForEditor(start, arguments.drop_front());
  Finish(kDone);
}

}  // namespace
}  // namespace kiln::frontend

int main(int argc, const char** argv) { return kiln::frontend::Main({argv + 1, argv + argc}); }
