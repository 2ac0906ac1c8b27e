// Admits jobs up to a bound, and gives them turns on the workers in order of arrival. Each job
// waits on its caller's thread. Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"
#include "server/job/frames.h"

namespace kiln {

class Queue {
 public:
  using Clock = std::chrono::steady_clock;

  // A job's place. It counts against the bounds, and holds any turn, until it is destroyed.
  class Ticket {
   public:
    Ticket(Queue& queue, uint64_t bytes) : queue_(queue), bytes_(bytes) {}
    ~Ticket();

    absl::Status AwaitTurn(const Patience& patience);

   private:
    friend Queue;
    Queue& queue_;
    const uint64_t bytes_;
    bool has_turn_ = false;
    std::condition_variable turn_came_;
  };

  struct Load {
    uint32_t running = 0;
    uint32_t queued = 0;
    bool closed = false;
  };

  explicit Queue(v1::Limits limits) : limits_(std::move(limits)) {}

  // For a call that needs no place, such as a cache hit: ends any idleness. UNAVAILABLE if closed.
  absl::Status NoteCall();
  // Comes before the upload, so that the bound covers memory. UNAVAILABLE if full or closed.
  absl::StatusOr<std::unique_ptr<Ticket>> Admit(uint64_t input_bytes);

  // A place for memory that is in use already, whatever the bounds. It takes no turn.
  std::unique_ptr<Ticket> Hold(uint64_t bytes);

  // Admits nothing more.
  void Close();
  // Closes the queue if it has been empty for `duration`, and says whether it did.
  bool CloseIfIdleFor(Clock::duration duration);
  // Says whether the last job left within `timeout`.
  bool AwaitEmpty(Clock::duration timeout);

  Load load() const;

 private:
  void HandOutTurns();

  const v1::Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<Ticket*> waiting_;
  uint32_t admitted_ = 0;
  uint32_t running_ = 0;
  uint64_t bytes_ = 0;
  bool closed_ = false;
  Clock::time_point last_activity_ = Clock::now();
};

}  // namespace kiln
