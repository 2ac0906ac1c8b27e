// Admits jobs up to a bound, and gives them turns on the workers. Each job waits on its caller's
// thread. Thread-safe.
//
// Interactive jobs go before batch jobs, callers take turns (see shares.h), and one caller's jobs
// go in order of arrival. A turn also needs room in memory for what the job is expected to use.
// When the queue is full, a newcomer with a better claim takes the place of a job that has not
// started, so that filling the queue shuts nobody else out.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kiln/v1/service.pb.h"
#include "proto/common/frames.h"
#include "proto/common/mutex.h"
#include "server/daemon/queue/shares.h"

namespace kiln {

// Whose job it is, and how urgent.
struct Claim {
  CallerName caller;
  bool interactive = false;
};

class Queue {
  struct Stake {
    Shares::Member member;
    bool interactive = false;
  };

 public:
  using Clock = std::chrono::steady_clock;

  // Something that the queue has lent, until this is destroyed.
  class [[nodiscard]] Lease {
   public:
    explicit Lease(std::function<void()> give_back) : give_back_(std::move(give_back)) {}
    Lease(Lease&& other) noexcept : give_back_(std::exchange(other.give_back_, nullptr)) {}
    ~Lease() {
      if (give_back_) give_back_();
    }

   private:
    std::function<void()> give_back_;
  };

  // The right to run one worker process. It must not outlive its ticket.
  using Turn = Lease;

  // A job's place. It counts against the bounds until it is destroyed.
  class Ticket {
   public:
    ~Ticket();

    // A job may take any number of turns, from several threads at once. Each waits in line like a
    // job of its own. Before the first, it fails with UNAVAILABLE if the job loses its place.
    // A turn that is held must not wait for another, since there may be only one.
    absl::StatusOr<Turn> TakeTurn(const CancelCheck& check_cancelled);
    // For a job that is uploading: the same error, if it has lost its place.
    absl::Status CheckPlace() const;
    // Another caller waits for this job, which from now on has the better of their claims.
    void AlsoServe(const Claim& claim);
    // Says how much of the daemon's memory the job's units now take, which counts as the job's
    // own. UNAVAILABLE if all jobs' units are over the queue's bound, unless this job was the first
    // of them: that one can always end.
    absl::Status HoldUnits(uint64_t bytes);

   private:
    friend Queue;
    Ticket(Queue& queue, const Stake& stake, uint64_t bytes)
        : queue_(queue), stakes_{stake}, bytes_(bytes) {}

    // The queue's lock guards what follows.
    Queue& queue_;
    // The first is that of the caller who has the place.
    std::vector<Stake> stakes_;
    const uint64_t bytes_;
    uint64_t unit_bytes_ = 0;
    int turns_ = 0;
    bool started_ = false;
    bool has_place_ = false;
    // While it has its place, and has not started.
    std::list<Ticket*>::iterator in_queued_;
  };

  struct Load {
    uint32_t running = 0;
    // Admitted and not yet started, and those of them that are interactive.
    uint32_t queued = 0;
    uint32_t queued_interactive = 0;
    uint64_t bytes = 0;
    uint64_t reserved_memory = 0;
    bool closed = false;
  };

  explicit Queue(v1::Limits limits) : limits_(std::move(limits)) {}

  // Every call enters first, even one that needs no place, such as a cache hit. That bounds the
  // threads and ends any idleness, and a drain waits for it. UNAVAILABLE if closed, or past
  // max_calls.
  absl::StatusOr<Lease> Enter(const CallerName& caller);
  uint32_t max_calls() const;

  // Comes before the upload, so that the bound covers memory. UNAVAILABLE if full or closed.
  absl::StatusOr<std::unique_ptr<Ticket>> Admit(const Claim& claim, uint64_t input_bytes);

  // Counts memory that a call is about to use without a place, such as that of a hit. UNAVAILABLE
  // if too much is held, and some of it by this caller. Admit then refuses that caller too.
  absl::StatusOr<Lease> Hold(const CallerName& caller, uint64_t bytes);
  // Counts memory that is in use already, such as a reply: to refuse it would only waste the work.
  Lease HoldAnyway(const CallerName& caller, uint64_t bytes);

  // Admits nothing more.
  void Close();
  // Closes the queue if it has been empty for `duration`, and says whether it did.
  bool CloseIfIdleFor(Clock::duration duration);
  // Says whether the last call ended within `timeout`.
  bool AwaitEmpty(Clock::duration timeout);

  Load load() const;

 private:
  // One thread's wait for a turn.
  struct Waiter {
    Ticket& ticket;
    // Set with the turn.
    bool has_turn = false;
    Shares::Member charged = {};
    uint64_t memory = 0;
    std::condition_variable changed = {};
  };

  uint32_t places() const { return limits_.workers() + limits_.queue_jobs(); }
  uint32_t admitted() const KILN_REQUIRES(mutex_) { return admitted_[0] + admitted_[1]; }
  bool IsEmpty() const KILN_REQUIRES(mutex_) { return admitted() == 0 && calls_ == 0; }
  bool HasRoom(uint64_t bytes) const KILN_REQUIRES(mutex_);
  bool MayDisplace(const Stake& newcomer, const Ticket& ticket) const KILN_REQUIRES(mutex_);
  Ticket* NextLoserTo(const Stake& newcomer) const KILN_REQUIRES(mutex_);
  bool MakeRoom(const Stake& newcomer, uint64_t bytes) KILN_REQUIRES(mutex_);
  void SetHasPlace(Ticket& ticket, bool has_place) KILN_REQUIRES(mutex_);
  absl::Status CheckMayHold(const Shares::Member& member) const KILN_REQUIRES(mutex_);
  Lease LendBytes(const Shares::Member& member, uint64_t bytes) KILN_REQUIRES(mutex_);
  void NoteDeparture() KILN_REQUIRES(mutex_);
  void HandOutTurns() KILN_REQUIRES(mutex_);
  uint64_t ExpectedMemory(const Ticket& ticket) const KILN_REQUIRES(mutex_);

  const v1::Limits limits_;
  mutable Mutex mutex_;
  std::condition_variable emptied_;
  Shares shares_ KILN_GUARDED_BY(mutex_);
  // All in order of arrival.
  std::list<const Ticket*> holding_units_ KILN_GUARDED_BY(mutex_);
  std::list<Ticket*> queued_ KILN_GUARDED_BY(mutex_);
  std::list<Waiter*> waiting_ KILN_GUARDED_BY(mutex_);
  // Batch, then interactive.
  std::array<uint32_t, 2> admitted_ KILN_GUARDED_BY(mutex_) = {};
  uint32_t running_ KILN_GUARDED_BY(mutex_) = 0;
  uint32_t calls_ KILN_GUARDED_BY(mutex_) = 0;
  uint64_t admitted_bytes_ KILN_GUARDED_BY(mutex_) = 0;
  uint64_t held_bytes_ KILN_GUARDED_BY(mutex_) = 0;
  uint64_t unit_bytes_ KILN_GUARDED_BY(mutex_) = 0;
  uint64_t reserved_memory_ KILN_GUARDED_BY(mutex_) = 0;
  // Interactive turns in a row, while a batch job waited.
  int overtakes_ KILN_GUARDED_BY(mutex_) = 0;
  bool closed_ KILN_GUARDED_BY(mutex_) = false;
  Clock::time_point last_activity_ KILN_GUARDED_BY(mutex_) = Clock::now();
};

}  // namespace kiln
