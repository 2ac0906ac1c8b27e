// Compiles one job's missing units, on as many workers as it can get.
//
// A slot is a thread and a fork that takes batch after batch, since a fork costs more than a small
// function. The first slot runs in the job's own turn, which its planner hardly needs meanwhile.
// Each other slot takes a turn for each batch, so other callers wait for one batch at most.
//
// One thread calls these methods.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <optional>
#include <thread>
#include <vector>

#include "proto/common/mutex.h"
#include "server/daemon/pool/pool.h"
#include "server/daemon/queue/queue.h"

namespace kiln {

class UnitExecutor {
 public:
  struct Task {
    uint32_t number;
    worker::Unit unit;
    // Part 0 and the unit's own, by number. They outlive the slots.
    std::vector<std::pair<uint32_t, const std::string*>> parts;
    // It was in a fork that passed a limit, so it now has a new fork to itself.
    bool runs_alone = false;
  };
  struct Progress {
    std::vector<std::pair<uint32_t, std::string>> results;
    // Units that passed the memory or the output limit, even alone.
    std::vector<std::pair<uint32_t, v1::CompileResponse::Limit>> over_limit;
    // What a fork said in place of results, or why there was none. The job cannot go on.
    std::optional<absl::StatusOr<worker::JobEvent>> failure;
  };

  UnitExecutor(Pool& pool, Queue::Ticket& ticket, worker::Assignment::Role role,
               const v1::CompileRequest& settings, Fork::Deadline deadline);
  ~UnitExecutor();

  void Add(std::vector<Task> tasks);
  // What has happened since the last call. Waits for something to, for `timeout` at most.
  Progress Take(std::chrono::milliseconds timeout);

 private:
  struct Slot;

  void Grow() KILN_REQUIRES(mutex_);
  void Run(bool has_turn);
  absl::StatusOr<worker::JobEvent> CompileNextBatch(Slot& slot, bool has_turn);
  // False if the slot cannot go on.
  bool Record(Slot& slot, absl::StatusOr<worker::JobEvent> event) KILN_REQUIRES(mutex_);
  bool AwaitWork(Slot& slot, bool has_turn);
  std::vector<Task> TakeBatch();

  Pool& pool_;
  Queue::Ticket& ticket_;
  const worker::Assignment::Role role_;
  const v1::CompileRequest& settings_;
  const Fork::Deadline deadline_;
  const uint32_t max_slots_;
  std::atomic<bool> is_over_ = false;
  const JobHooks until_over_;

  Mutex mutex_;
  std::condition_variable has_work_, has_progress_;
  std::multimap<uint64_t, Task, std::greater<>> waiting_ KILN_GUARDED_BY(mutex_);
  uint32_t busy_slots_ KILN_GUARDED_BY(mutex_) = 0;
  Progress progress_ KILN_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
