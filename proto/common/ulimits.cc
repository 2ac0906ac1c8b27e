#include "proto/common/ulimits.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <latch>
#include <new>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "proto/common/file_io.h"
#include "proto/common/mutex.h"
#include "proto/common/text.h"

namespace kiln {

void* RealMalloc(size_t bytes) asm("__real_malloc");
void* RealCalloc(size_t count, size_t bytes) asm("__real_calloc");
void* RealRealloc(void* old, size_t bytes) asm("__real_realloc");
int RealCreateThread(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                     void* argument) asm("__real_pthread_create");
void* CheckedMalloc(size_t bytes) asm("__wrap_malloc");
void* CheckedCalloc(size_t count, size_t bytes) asm("__wrap_calloc");
void* CheckedRealloc(void* old, size_t bytes) asm("__wrap_realloc");
int PatientlyCreateThread(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                          void* argument) asm("__wrap_pthread_create");

namespace {

// The messages are made beforehand, while there is memory for them.
struct Policy {
  OnShortage on_shortage;
  std::string no_memory;
  std::string no_thread;
  size_t stack_bytes = 0;
  std::terminate_handler next_terminate = nullptr;
  Mutex one_at_a_time = {};
};
Policy* policy = nullptr;

uint64_t Ulimit(int resource) {
  rlimit limit = {};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void Report(Shortage shortage) {
  if (policy == nullptr) return;
  const std::string& cause = shortage == Shortage::kMemory ? policy->no_memory : policy->no_thread;
  thread_local bool is_reporting = false;
  if (std::exchange(is_reporting, true))
    ExitWithCause(program_invocation_short_name)(shortage, cause.c_str());
  const MutexLock lock(policy->one_at_a_time);
  policy->on_shortage(shortage, cause.c_str());
  is_reporting = false;
}

void* Checked(void* memory, size_t bytes) {
  if (memory == nullptr && bytes > 0) Report(Shortage::kMemory);
  return memory;
}

void OnTerminate() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) policy->next_terminate();
    Report(Shortage::kThreads);
    _exit(EXIT_FAILURE);
  } catch (...) {
    policy->next_terminate();
  }
  policy->next_terminate();
}

}  // namespace

void* CheckedMalloc(size_t bytes) { return Checked(RealMalloc(bytes), bytes); }

void* CheckedCalloc(size_t count, size_t bytes) {
  return Checked(RealCalloc(count, bytes), count * bytes);
}

void* CheckedRealloc(void* old, size_t bytes) { return Checked(RealRealloc(old, bytes), bytes); }

int PatientlyCreateThread(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                          void* argument) {
  // The limit is on all of a user's tasks, and in a build those come and go.
  for (int tries = 0; tries < 100; ++tries) {
    if (const int error = RealCreateThread(thread, attributes, run, argument); error != EAGAIN)
      return error;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  Report(Shortage::kThreads);
  return EAGAIN;
}

void AdaptToUlimits(OnShortage on_shortage, size_t stack_bytes) {
  const uint64_t memory = MemoryUlimit();
  const bool is_limited = memory != UINT64_MAX;
  const std::string memory_limit =
      is_limited ? "`ulimit -v` or `ulimit -d`, which is " + FormatBytes(memory) : "";
  policy = new Policy{
      .on_shortage = std::move(on_shortage),
      .no_memory = "out of memory; " + (is_limited ? "raise " + memory_limit : "free some"),
      .no_thread = "cannot start a thread; raise `ulimit -u` or the container's limit on tasks" +
                   (is_limited ? ", or " + memory_limit : ""),
      .stack_bytes = stack_bytes};
  // For a C++ runtime that is a shared library, whose calls are not wrapped.
  std::set_new_handler([] { Report(Shortage::kMemory); });
  policy->next_terminate = std::set_terminate(OnTerminate);
  if (!is_limited) return;

  // Each thread would reserve 64 MiB for a heap of its own, and 8 MiB for its stack.
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

OnShortage ExitWithCause(const char* program) {
  return [program](Shortage, const char* cause) {
    for (const char* part : {program, ": error: ", cause, "\n"}) WriteAll(STDERR_FILENO, part);
    _exit(EXIT_FAILURE);
  };
}

uint64_t MemoryUlimit() { return std::min(Ulimit(RLIMIT_AS), Ulimit(RLIMIT_DATA)); }

void RequireSpareTasks(size_t count) {
  std::latch all_started(1);
  std::vector<std::jthread> threads;
  while (threads.size() < count) threads.emplace_back([&] { all_started.wait(); });
  all_started.count_down();
}

size_t AffordableThreads(size_t wanted) {
  // A quarter of each limit, since gRPC and the user's other programs need some too.
  const size_t stack_bytes = policy != nullptr ? policy->stack_bytes : kSmallStackBytes;
  const uint64_t room = std::min(Ulimit(RLIMIT_NPROC), MemoryUlimit() / stack_bytes) / 4;
  return std::max<size_t>(std::min<uint64_t>(wanted, room), 1);
}

}  // namespace kiln
