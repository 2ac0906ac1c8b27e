// Linked into every sanitized program. It holds the sanitizers' options, since a worker gets no
// environment, and copies all that they print to one file, since tests expect some programs to fail
// and would not notice a report.
//
// The file is mapped at start-up, so that a job can still write to it from its sandbox.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace {

// `run` makes the file, of this size and all zeros.
struct Reports {
  std::atomic<uint32_t> length;
  char text[(1 << 20) - sizeof(length)];
};

Reports* reports = nullptr;

[[gnu::constructor]] void MapReports() {
  const int file = openat(AT_FDCWD, KILN_REPORTS, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  void* memory = mmap(nullptr, sizeof(Reports), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) reports = static_cast<Reports*>(memory);
  close(file);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the runtime's names.
extern "C" {

// Debian's libraries share inline functions with Kiln, and do not unpoison what those poison.
const char* __asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:allocator_may_return_null=1";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

const char* __tsan_default_options() { return "ignore_noninstrumented_modules=1"; }

// Before a call that never returns, the real one asks the kernel about the stack, which a job may
// not do. The worker alone gets this one: it throws nothing, so such a call ends it.
void __wrap___asan_handle_no_return() {}

void __sanitizer_on_print(const char* text) {
  if (reports == nullptr) return;
  for (; *text != '\0'; ++text) {
    const uint32_t at = reports->length++;
    if (at < sizeof(reports->text)) reports->text[at] = *text;
  }
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
