#include "server/worker/process/crash_handler.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/raw_ostream.h"
#include "proto/common/text.h"
#include "server/job/outcome.h"

namespace kiln {
namespace {

constexpr size_t kMaxMessageBytes = 8192;
constexpr size_t kSignalStackBytes = 1 << 20;
// Address space that is given back when memory runs out, so that the reply can be built.
constexpr size_t kReserveBytes = 16 << 20;

CrashHandlers handlers;
void* reserve = nullptr;
uintptr_t stack_top = 0;

// Both of LLVM's pass managers keep a stack of entries that print, innermost first, as
//   Running pass 'NAME' on function '@FUNCTION'    or    Running pass "NAME" on function "FUNCTION"
v1::Crash Describe(llvm::StringRef message) {
  v1::Crash crash;
  crash.set_message(Abbreviate(message.rtrim(), kMaxMessageBytes));
  const llvm::Regex running(R"(^Running pass ['"]([^'"]*)['"] on (function ['"]@?(.*)['"])?)");
  for (const auto* entry =
           static_cast<const llvm::PrettyStackTraceEntry*>(llvm::SavePrettyStackState());
       entry != nullptr && crash.function().empty(); entry = entry->getNextEntry()) {
    std::string line;
    llvm::raw_string_ostream stream(line);
    entry->print(stream);
    llvm::SmallVector<llvm::StringRef> groups;
    if (!running.match(line, &groups)) continue;
    if (crash.pass().empty()) crash.set_pass(Abbreviate(groups[1], kMaxMessageBytes));
    crash.set_function(ToUtf8(groups[3].trim('"')));
  }
  return crash;
}

void ReleaseReserve() {
  if (reserve != nullptr) munmap(std::exchange(reserve, nullptr), kReserveBytes);
}

void OnFatalError(void*, const char* message, bool is_bug) {
  ReleaseReserve();
  (is_bug ? handlers.on_crash : handlers.on_refusal)(Describe(message));
}

void OnOutOfMemory(void*, const char*, bool) {
  ReleaseReserve();
  handlers.on_limit(v1::CompileResponse::MEMORY);
}

void OnSignal(int number, siginfo_t* info, void*) {
  ReleaseReserve();
  if (info->si_code <= SI_USER && info->si_pid != getpid()) {
    v1::Crash crash = Describe(std::string("its process was sent a signal: ") + strsignal(number));
    crash.set_killed(true);
    handlers.on_crash(crash);
  }
  // A fault at about the stack's greatest depth is an overflow.
  const uintptr_t depth = stack_top - reinterpret_cast<uintptr_t>(info->si_addr);
  if (number == SIGSEGV && depth > kJobStackBytes / 2 && depth < kJobStackBytes * 2) {
    handlers.on_limit(v1::CompileResponse::STACK);
  }
  if (number == SIGXFSZ) handlers.on_limit(v1::CompileResponse::OUTPUT);
  handlers.on_crash(Describe(strsignal(number)));
}

void OnExit() { handlers.on_crash(Describe("LLVM exited")); }

void* Reserve(size_t bytes, int protection) {
  void* memory = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void MaskFaultSignals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kFaultSignals) sigaddset(&signals, number);
  sigprocmask(how, &signals, nullptr);
}

}  // namespace

void DeferFaultSignals() { MaskFaultSignals(SIG_BLOCK); }

void CatchFatalErrors(CrashHandlers on_failure) {
  handlers = std::move(on_failure);
  reserve = Reserve(kReserveBytes, PROT_NONE);
  stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));

  llvm::install_fatal_error_handler(OnFatalError);
  llvm::install_bad_alloc_error_handler(OnOutOfMemory);
  llvm::install_out_of_memory_new_handler();
  std::atexit(OnExit);

  const stack_t signal_stack = {.ss_sp = Reserve(kSignalStackBytes, PROT_READ | PROT_WRITE),
                                .ss_flags = 0,
                                .ss_size = kSignalStackBytes};
  sigaltstack(&signal_stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = OnSignal;
  // A second signal from outside would end the process as if by a fault of its own.
  sigfillset(&action.sa_mask);
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  for (const int number : kFaultSignals) sigaction(number, &action, nullptr);
  MaskFaultSignals(SIG_UNBLOCK);
}

}  // namespace kiln
