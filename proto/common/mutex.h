// std::mutex and its lock, with clang's thread-safety annotations. A MutexLock works with the
// standard condition variables, and so with stop tokens, which absl::Mutex does not.
//
// A thread that holds two locks took them in one of these orders. No other two nest:
//
//   SingleFlight -> Queue         a follower lends the job its priority
//   UnitExecutor -> Spares        a fork that passed a limit is retired
//   any lock -> the log           which takes no other
//   OpenFile -> the transport     kiln-lsp sends what it has found
#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

#define KILN_GUARDED_BY(mutex) ABSL_GUARDED_BY(mutex)
#define KILN_REQUIRES(mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex)

namespace kiln {

class ABSL_LOCKABLE Mutex : public std::mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { std::mutex::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { std::mutex::unlock(); }
};

class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { unique_lock::lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { unique_lock::unlock(); }
};

}  // namespace kiln
