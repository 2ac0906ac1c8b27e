// How a program lives under a low `ulimit` on memory or tasks.
//
// Left to themselves, gRPC and the C++ runtime abort when an allocation fails, and gRPC hangs when
// it cannot start a thread. To link this library is to have the linker wrap malloc and
// pthread_create, so it is for Kiln's own programs, and not for the client library.
#pragma once

#include <cstdint>
#include <functional>

namespace kiln {

enum class Shortage { kMemory, kThreads };

// `cause` is a message with its remedy. It may be called on any thread, and should allocate little.
// It may return only for kThreads, and that one thread is then not started.
using OnShortage = std::function<void(Shortage shortage, const char* cause)>;

// Call it first in main. A thread that cannot be started is waited for, for two seconds, before
// `on_shortage` is called. Under a limit on memory, each later thread has `stack_bytes`.
inline constexpr size_t kSmallStackBytes = 1 << 20;
void AdaptToUlimits(OnShortage on_shortage, size_t stack_bytes = kSmallStackBytes);

// Prints "PROGRAM: error: CAUSE", and exits with 1.
OnShortage ExitWithCause(const char* program);

// The lower of `ulimit -v` and `ulimit -d`, in bytes. UINT64_MAX if there is neither.
uint64_t MemoryUlimit();

// Reports a shortage unless this many more threads could run at once.
void RequireSpareTasks(size_t count);

// How many threads to use for work that could also be done with fewer. At least 1.
size_t AffordableThreads(size_t wanted);

}  // namespace kiln
